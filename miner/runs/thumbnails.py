"""Thumbnails, kept in the run so that a dashboard needs no access to the data."""

from collections.abc import Callable, Iterable
from pathlib import Path

from miner.runs.run import Run, connect

# Few enough that a reader never waits long for the write to end.
_PER_TRANSACTION = 500


def add_thumbnails(run: Run, images: Iterable[int], make: Callable[[int], bytes | None]) -> None:
    """Store a thumbnail of each image that has none yet. `make` gives None for an unreadable one."""
    with connect(run.thumbnails_file) as database:
        database.execute("CREATE TABLE IF NOT EXISTS thumbnails (id INTEGER PRIMARY KEY, image BLOB)")
        stored = {row[0] for row in database.execute("SELECT id FROM thumbnails")}
        missing = sorted(set(images) - stored)
        for start in range(0, len(missing), _PER_TRANSACTION):
            rows = [(image, make(image)) for image in missing[start : start + _PER_TRANSACTION]]
            database.executemany("INSERT INTO thumbnails VALUES (?, ?)", rows)
            database.commit()


def read_thumbnails(run: Run, images: Iterable[int]) -> dict[int, bytes]:
    """JPEG or PNG bytes by image id, for those of `images` that have a thumbnail."""
    if not run.thumbnails_file.exists() or not run.thumbnails_file.stat().st_size:
        return {}
    wanted = ", ".join(str(int(image)) for image in images)
    with connect(run.thumbnails_file) as database:
        return dict(database.execute(f"SELECT id, image FROM thumbnails WHERE id IN ({wanted}) AND image NOT NULL"))


def original_file(run: Run, image: int) -> Path:
    """Where the image is now: a resume may have found the data in a new place."""
    return Path(*run.query("SELECT root, path FROM images WHERE id = ?", image)[0])
