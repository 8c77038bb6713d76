"""Tells files apart by their content."""

import hashlib
from pathlib import Path

DIGEST_BYTES = 16


def file_digest(path: str | Path) -> str:
    """The start of the file's SHA-256, in hex. Runs store it, so it must never change."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()[:DIGEST_BYTES].hex()
