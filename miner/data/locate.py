"""Finds on disk the images that a label file names."""

import os
import posixpath
import re
from functools import cache
from pathlib import Path

import pandas as pd

from miner.data.words import count_of, fold, is_image_name, some_of, split_named
from miner.errors import InputError

_USUAL_FOLDERS = (".", "train", "train_images", "images", "photos")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:/")


def existing_path(typed: str) -> Path:
    """A path as typed, or pasted in quotes. A link is not resolved, as the images sit beside the link."""
    for spelling in (typed, typed.strip().strip("\"'")):
        path = os.path.abspath(os.path.expanduser(spelling))  # noqa: PTH100, PTH111
        if spelling and os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
            return Path(path)
    raise InputError(f"There is no file or folder {typed!r}.")


def locate_images(
    table: pd.DataFrame, file: Path, images: Path | None, notes: list[str], needed: int
) -> tuple[Path, pd.Series]:
    """The data's root, and the path below it of each row's image: "" where it is missing. `needed` must be found."""
    base = images or file.parent
    disk = _Disk()
    names = _portable(table.path, disk)
    found = pd.Series("", index=table.index, dtype=object)
    searched: dict[Path, None] = {}
    used: set[Path] = set()
    for split, group in names.groupby(table.split):
        # Training rows are never looked for among test images, whose names may be the same.
        own = _split_folders(base, split or split_named(file.stem), disk)
        folders = list(dict.fromkeys([*own, *(base / name for name in _USUAL_FOLDERS)]))
        searched.update(dict.fromkeys(folders))
        for folder, paths in _search(folders, own, group, disk, notes).items():
            found[paths.index] = paths
            used.add(folder)
    missing = table.path[found == ""]
    if len(table) - len(missing) < needed:
        raise InputError(
            f"{len(missing):,} of the {count_of(len(table), 'image')} in {file} are missing ({some_of(missing)}). "
            f"Looked in: {', '.join(map(str, searched))}. Give their folder with --images."
        )
    if len(missing) == len(table):
        return base, found
    folders_found = {posixpath.dirname(path) for path in found if path}
    try:
        root = Path(os.path.commonpath(folders_found))
    except ValueError as error:
        raise InputError(f"{file} names images on more than one drive.") from error
    # The root is where the names start from, so that images keep the names that the user gave them.
    start = used.pop() if len(used) == 1 else base
    root = start if root.is_relative_to(start) else root
    prefix = root.as_posix().rstrip("/") + "/"
    return root, pd.Series([path[len(prefix) :] for path in found], index=table.index, dtype=str)


class _Disk:
    """Looks names up in folder listings, each read once, as a case-blind file system would."""

    def __init__(self) -> None:
        self.listing = cache(self._listing)
        self._spellings = cache(self._loose_spellings)
        self.find_folder = cache(self._find_folder)

    def find(self, path: str) -> str:
        """An absolute posix path as the disk spells it, or "". An image's ending may be left off."""
        folder, name = os.path.split(path)
        if not name or not folder:
            return path
        if name in self.listing(folder):
            return path
        real_folder = self.find_folder(folder)
        if not real_folder:
            return ""
        real_name = name if name in self.listing(real_folder) else self._spellings(real_folder).get(fold(name))
        return posixpath.join(real_folder, real_name) if real_name else ""

    def _find_folder(self, folder: str) -> str:
        return folder if self.listing(folder) else self.find(folder)

    @staticmethod
    def _listing(folder: str) -> frozenset[str]:
        try:
            return frozenset(entry.name for entry in os.scandir(folder))
        except OSError, ValueError:
            return frozenset()

    def _loose_spellings(self, folder: str) -> dict[str, str]:
        spellings: dict[str, str] = {}
        for name in self.listing(folder):
            for loose in [fold(name)] + [fold(name.rpartition(".")[0])] * is_image_name(name):
                spellings[loose] = "" if loose in spellings else name  # two files fit: neither is guessed
        return spellings


def _portable(names: pd.Series, disk: _Disk) -> pd.Series:
    """Absolute paths from another computer lose the folder that they share, and are looked for like any other."""
    absolute = names[names.str.match(_ABSOLUTE.pattern)]
    if absolute.empty or any(disk.find(name) for name in absolute):
        return names
    rooted = "/" + absolute.str.lstrip("/")
    shared = posixpath.commonpath([posixpath.dirname(name) for name in rooted])
    return names.mask(names.index.isin(absolute.index), rooted.str[len(shared) :].str.lstrip("/"))


def _split_folders(base: Path, split: str, disk: _Disk) -> list[Path]:
    named = [base / name for name in sorted(disk.listing(base.as_posix())) if split and split_named(name) == split]
    return [folder for folder in named if folder.is_dir()]


def _search(
    folders: list[Path], own: list[Path], names: pd.Series, disk: _Disk, notes: list[str]
) -> dict[Path, pd.Series]:
    """The paths found from each folder that is used: the split's `own` first, then that with the most names."""
    hits = {}
    for folder in folders:
        if start := disk.find_folder(folder.as_posix()):
            paths = pd.Series([disk.find(_join(start, name)) for name in names.tolist()], names.index, dtype=object)
            hits[Path(start)] = paths[paths != ""]
    chosen: dict[Path, pd.Series] = {}
    for folder in sorted(hits, key=lambda folder: (folder not in own, -len(hits[folder]))):
        paths = hits[folder]
        # A folder that repeats names may hold other photos under them, so it cannot fill the gaps.
        rival = next((other for other in chosen if paths.index.isin(chosen[other].index).any()), None)
        if rival is None and len(paths):
            chosen[folder] = paths
        elif rival is not None and not paths.isin(chosen[rival]).all():
            repeated = some_of(names[paths.index])
            notes.append(f"Images are read from {rival}, though {folder} has the same names ({repeated}).")
    return chosen


def _join(folder: str, name: str) -> str:
    if _ABSOLUTE.match(name):
        return name
    path = f"{folder.rstrip('/')}/{name}"
    return posixpath.normpath(path) if name.startswith("..") else path
