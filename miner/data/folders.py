"""Reads a folder of images, taking splits and identities from the names of its folders or files."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from miner.data.limits import MAX_ROWS
from miner.data.options import DataOptions
from miner.data.tags import add_tags
from miner.data.words import (
    TEXT_ENDINGS,
    WORKBOOK_ENDINGS,
    count_of,
    fold,
    identity_named,
    is_image_name,
    some_of,
    split_named,
)
from miner.errors import InputError, cannot_read
from miner.progress import Progress

_SYSTEM_NAMES = frozenset(
    {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "system volume information"}
)


def read_folder(
    root: Path, options: DataOptions, labelled: bool, notes: list[str], skipped: dict[str, str], progress: Progress
) -> pd.DataFrame:
    """Columns path, identity, split, view and encounter."""
    images, others = _list_files(root, skipped, progress)
    label_files = [
        name for name in others if "/" not in name and name.lower().endswith(TEXT_ENDINGS + WORKBOOK_ENDINGS)
    ]
    endings = Counter(Path(name).suffix.lower() or "no ending" for name in others if name not in label_files)
    other_kinds = some_of((f"{ending} ({count:,})" for ending, count in endings.most_common()), 5)
    use_label_file = f" To use a label file in it ({some_of(label_files)}), give that file as the data." * bool(
        label_files
    )
    if not images:
        found = f" It has: {other_kinds}." * bool(endings)
        raise InputError(f"{root} has no JPEG, PNG, TIFF, WebP, HEIC, BMP or PGM images.{found}{use_label_file}")
    if endings:
        notes.append(f"Passed over files that are not images in a known format: {other_kinds}.")

    table = pd.DataFrame({"path": images, "folder": [path.rpartition("/")[0] for path in images]})
    places = _places(table.folder.unique().tolist(), options.identity_prefix, notes)
    table = table[table.folder.isin(places)].reset_index(drop=True)
    table["split"] = table.folder.map({folder: split for folder, (split, _) in places.items()})
    table["folder"] = table.folder.map({folder: below for folder, (_, below) in places.items()})
    table["scored_as"] = ""
    add_tags(table, None, options, notes)
    table["identity"] = prefix_identities(table.path, notes) if options.identity_prefix else _folder_identities(table)

    if labelled and not options.identity_prefix:
        if (table.folder == "").all() or (label_files and table.folder.nunique() == 1):
            raise InputError(
                f"{root} has no folder for each identity.{use_label_file} If file names start with the identity, "
                "as 0002_c1.jpg does, add --identity-prefix."
            )
        if len(loose := table.path[table.folder == ""]):
            notes.append(f"Unknown, as in no identity's folder: {count_of(len(loose), 'image')} ({some_of(loose)}).")
        if label_files:
            notes.append(f"Identities are taken from the names of folders.{use_label_file}")
    return table.drop(columns="folder")


def prefix_identities(paths: pd.Series, notes: list[str]) -> pd.Series:
    """Each file's name up to its first underscore or, with none, up to its last hyphen or space."""
    parts = paths.str.replace(r".*/", "", regex=True).str.extract(r"^(?:([^_]+)_|(.+)[- ])")
    prefixes = parts[0].fillna(parts[1]).fillna("").astype(str).str.strip()
    if len(bare := paths[prefixes == ""]):
        notes.append(f"Unknown, as their names have no prefix: {count_of(len(bare), 'image')} ({some_of(bare)}).")
    return prefixes.map({name: "" if name == "-1" else identity_named(name) for name in prefixes.unique()})


def _folder_identities(table: pd.DataFrame) -> pd.Series:
    """The path of each image's folder. In bella/left/1.jpg, with left as the view, it is bella."""
    folders = table.folder
    for tags in (table["view"], table.encounter):
        if (tags != "").any():
            shorter = pd.Series(map(_without_level, folders.tolist(), tags.tolist(), strict=True), folders.index)
            # Only a level that every tagged image has; otherwise an identity merely shares a tag's name.
            if (shorter != folders)[tags != ""].all():
                folders = shorter
    names = {folder: [identity_named(part) for part in folder.split("/")] for folder in folders.unique()}
    return folders.map({folder: "/".join(parts) if all(parts) else "" for folder, parts in names.items()})


def _without_level(folder: str, tag: str) -> str:
    parts = folder.split("/")
    levels = [level for level, part in enumerate(parts) if fold(part) == fold(tag)]
    if levels and len(parts) > 1:
        del parts[levels[-1]]
    return "/".join(parts)


def _places(folders: list[str], splits_are_flat: bool, notes: list[str]) -> dict[str, tuple[str, str]]:
    """For each folder of images that is used: its split, and its path below the split."""
    parts = {folder: folder.split("/") for folder in folders}
    # An archive often unpacks into one wrapping folder, with the splits inside it.
    depth = 0
    while len(tops := {names[depth] for names in parts.values()}) == 1 and min(map(len, parts.values())) > depth + 1:
        if split_named(*tops):
            break
        depth += 1
    splits = {top: split for top in tops if (split := split_named(top))}
    is_split_up = "train" in splits.values() and len(splits) > 1
    if tops - set(splits) - {""} and not (is_split_up or splits_are_flat):
        # Among identity folders, one named Val that holds images itself is an individual.
        for top in sorted({names[depth] for names in parts.values() if len(names) == depth + 1} & set(splits)):
            notes.append(f"The folder {top} is taken as an identity, not a split, like the folders beside it.")
            del splits[top]
    if not splits:
        if buried := [folder for folder, names in parts.items() if any(map(split_named, names[depth + 1 :]))]:
            notes.append(f"Only top folders are splits, so these are identities of their own: {some_of(buried)}.")
        return {folder: ("", folder) for folder in folders}
    if "train" in splits.values() and (beside := sorted(tops - set(splits))):
        names = some_of(top or "the top folder" for top in beside)
        notes.append(f"Passed over the images beside the split folders, in: {names}.")
        parts = {folder: names for folder, names in parts.items() if names[depth] in splits}
    return {
        folder: (splits.get(names[depth], ""), "/".join(names[depth + (names[depth] in splits) :]))
        for folder, names in parts.items()
    }


def _list_files(root: Path, skipped: dict[str, str], progress: Progress) -> tuple[list[str], list[str]]:
    images: list[str] = []
    others: list[str] = []
    for count, path in enumerate(_walk(os.path.realpath(root), "", frozenset(), skipped)):
        if count % 5000 == 4999:
            progress("Listing images", 0, 1)  # how many there are is not known yet
        if count >= 2 * MAX_ROWS or len(images) >= MAX_ROWS:
            raise InputError(f"{root} holds more than the limit of {MAX_ROWS:,} images.")
        (images if is_image_name(path) else others).append(path)
    return images, others


def _walk(folder: str, prefix: str, above: frozenset[str], skipped: dict[str, str]) -> Iterator[str]:
    """Relative paths of the visible files, following links but never round a loop. `folder` has no link in it."""
    if folder in above:
        return
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir() and _resolved(entry)) for entry in listing)
    except OSError as error:
        if not prefix:
            raise cannot_read(folder, error) from error
        skipped[prefix] = f"the folder cannot be read: {error.strerror}"
        return
    for name, subfolder in entries:
        if name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES:
            continue
        if (printable := name.encode(errors="replace").decode()) != name:
            skipped[prefix + printable] = "its name is not valid Unicode"
        elif subfolder:
            yield from _walk(subfolder, f"{prefix}{name}/", above | {folder}, skipped)
        else:
            yield prefix + name


def _resolved(entry: os.DirEntry[str]) -> str:
    """Resolving every folder would take longer than listing it. Windows' junctions do not count as links."""
    return os.path.realpath(entry) if entry.is_symlink() or os.name == "nt" else entry.path
