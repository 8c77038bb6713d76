"""What a folder on the dashboard's machine holds, for choosing data."""

import os
from dataclasses import dataclass
from pathlib import Path

from miner.data.words import is_image_name


@dataclass(frozen=True)
class Listing:
    folders: list[str]
    files: list[str]
    images: int


def nearest_folder(typed: str) -> Path:
    """The folder that a path names or lies in. The working directory if there is none."""
    path = Path(os.path.abspath(os.path.expanduser(typed)))  # noqa: PTH100, PTH111 - Path's can raise
    return next(filter(os.path.isdir, (path, *path.parents)), Path.cwd())


def list_folder(folder: Path, endings: tuple[str, ...]) -> Listing:
    """With only those files that have one of the `endings`."""
    with os.scandir(folder) as found:
        entries = sorted(
            (entry for entry in found if not entry.name.startswith(".")), key=lambda it: it.name.casefold()
        )
    files = [entry.name for entry in entries if not entry.is_dir()]
    return Listing(
        folders=[entry.name for entry in entries if entry.is_dir()],
        files=[name for name in files if name.lower().endswith(endings)],
        images=sum(map(is_image_name, files)),
    )
