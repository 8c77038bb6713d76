"""Writing files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `file` only once it is whole and on the disk."""
    draft = file.with_name(f".draft-{file.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(file)
    except OSError as error:
        if error.strerror and error.filename in (None, str(draft)):  # a failed write names no file
            raise OSError(f"Cannot write {file}: {error.strerror}.") from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
