"""Where cached files live, who may write them, and when they go."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from miner.errors import InputError
from miner.progress import Progress

BUDGET_BYTES = 20 * 10**9
_IN_USE_SECONDS = 3600
_FORGOTTEN_SECONDS = 60 * 24 * 3600


def cache_root() -> Path:
    chosen = os.environ.get("PAIR_MINER_CACHE")
    return Path(chosen).expanduser().resolve() if chosen else user_cache_path("pair-miner", appauthor=False)


@contextmanager
def locked(folder: Path, progress: Progress) -> Iterator[None]:
    """Makes a folder of the cache, and holds it against other processes. A killed holder lets go."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.1)
            except Timeout:
                progress("Waiting for another process to prepare the same images", 0, 1)
        try:
            yield
        finally:
            lock.release()
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache in {folder}: {error.strerror or error}. "
            "Make room, or set PAIR_MINER_CACHE to another folder."
        ) from error


def trim(pattern: str, keep: set[Path]) -> None:
    """Deletes the matching files that are long unused, and the least recently used of those over the budget."""
    files = []
    for path in cache_root().glob(pattern):
        with suppress(OSError):  # another process is trimming too
            status = path.stat()
            files.append((time.time() - status.st_mtime, status.st_size, path))
    total = 0
    for age, size, path in sorted(files):
        total += size
        if path not in keep and age > (_IN_USE_SECONDS if total > BUDGET_BYTES else _FORGOTTEN_SECONDS):
            with suppress(OSError):  # Windows refuses while a run has it mapped; elsewhere the run keeps its copy
                path.unlink()
