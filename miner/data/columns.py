"""Decides which column of a sheet names the images, and which the identities."""

import posixpath

import pandas as pd

from miner.data.sheets import Sheet
from miner.data.words import count_of, is_image_name, some_of
from miner.errors import InputError

# In order of preference: a file with both a path and an image id means the path.
IMAGE_HEADINGS = (
    *("path", "filepath", "imagepath", "imgpath", "relativepath", "image", "filename", "file", "imagename"),
    *("imagefile", "imagefilename", "img", "photo", "picture", "images", "imageid", "photoid"),
)
_CLEAR_IDENTITY_HEADINGS = ("identity", "individualid", "individual", "animalid", "whaleid", "personid", "pid")
_LOOSE_IDENTITY_HEADINGS = ("id", "label", "name", "class")
IDENTITY_HEADINGS = _CLEAR_IDENTITY_HEADINGS + _LOOSE_IDENTITY_HEADINGS


def image_names(sheet: Sheet, chosen: str | None, notes: list[str]) -> pd.Series:
    """The posix path in each row that names an image, indexed by row number."""
    candidates = [chosen_column(sheet, chosen, "--image-column")] if chosen else sheet.columns(IMAGE_HEADINGS)
    if not candidates:
        raise sheet.lacks("column of images", "Head it Image, or name it with --image-column.")
    names = max(candidates, key=_holds_file_names)
    is_image = names != ""
    if _holds_file_names(names):
        # Totals and remarks at the foot, or comments between the rows, are not images.
        is_file = names.map(is_image_name)
        is_remark = (names.index > is_file[::-1].idxmax()) | names.str.startswith("#")
        is_image &= is_file | ~is_remark
    if not is_image.any():
        raise InputError(f"{sheet.path} names no images in its column {names.name!r}.")
    if len(left_out := names.index[~is_image]):
        rows = some_of(map(str, left_out))
        notes.append(f"Passed over {count_of(len(left_out), 'row')} of {sheet.path.name} naming no image: row {rows}.")
    return names[is_image].map(lambda name: posixpath.normpath(name.replace("\\", "/")))


def identity_cells(sheet: Sheet, chosen: str | None) -> pd.Series | None:
    if chosen:
        return chosen_column(sheet, chosen, "--identity-column")
    candidates = sheet.columns(_CLEAR_IDENTITY_HEADINGS) or sheet.columns(_LOOSE_IDENTITY_HEADINGS)
    # Beside another candidate, a column that never repeats a value is a row number.
    candidates = [column for column in candidates if not column.is_unique] or candidates
    if any(not column.equals(candidates[0]) for column in candidates[1:]):
        names = " or ".join(repr(column.name) for column in candidates)
        raise InputError(f"{sheet.path}: the identity could be in {names}. Choose with --identity-column.")
    return candidates[0] if candidates else None


def chosen_column(sheet: Sheet, name: str, flag: str) -> pd.Series:
    column = sheet.column(name)
    if column is None:
        raise sheet.lacks(f"column {name!r}", f"Check {flag}.")
    return column


def _holds_file_names(column: pd.Series) -> bool:
    return bool(column[column != ""].head(200).map(is_image_name).astype(bool).mean() >= 0.5)
