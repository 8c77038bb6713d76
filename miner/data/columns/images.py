"""Finds the column that names the images."""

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


def image_names(sheet: Sheet, chosen: str | None, notes: list[str]) -> pd.Series:
    """The posix path in each row that names an image, indexed by row number."""
    candidates = [sheet.chosen_column(chosen, "--image-column")] if chosen else _candidates(sheet)
    if not candidates:
        raise sheet.missing("column of images", "Name that column Image, or choose it with --image-column.")
    names = max(candidates, key=holds_file_names)
    sheet.use("image", names)
    is_image = names != ""
    if holds_file_names(names):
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


def _candidates(sheet: Sheet) -> list[pd.Series]:
    if sheet.header_row is None:
        return [column for column in sheet.unused(sheet.cells.index) if holds_file_names(column)]
    return sheet.columns(IMAGE_HEADINGS)


def holds_file_names(column: pd.Series) -> bool:
    return bool(column[column != ""].head(200).map(is_image_name).astype(bool).mean() >= 0.5)
