"""Pairs the boxes in a file of their own with images."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from miner.data.boxes.columns import BOX_HEADINGS, box_columns
from miner.data.boxes.corners import read_corners
from miner.data.columns import IMAGE_HEADINGS, image_names
from miner.data.options import DataOptions
from miner.data.path_matching import paths_named
from miner.data.sheets import ColumnRoles, Sheet, read_sheet
from miner.data.words import count_of, some_of
from miner.names import BOX_COLUMNS


class FileBoxes(NamedTuple):
    corners: pd.DataFrame  # and the `row` of the file that gave them; NaN for an image with no box
    box_format: str  # if it had to be worked out
    columns: ColumnRoles


def boxes_for(
    paths: pd.Series, file: Path, options: DataOptions, notes: list[str], root: Path | None = None
) -> FileBoxes:
    """The box that `file` gives each of `paths`. The file may spell more or less of each path.

    Images are measured only if they can be found: their paths are absolute, or start from `root`.
    """
    sheet = read_sheet(file, [*IMAGE_HEADINGS, *BOX_HEADINGS, *options.chosen_headings()])
    chosen = options.image_column
    shares_column = chosen is not None and sheet.header_row is not None and sheet.column(chosen) is not None
    names = image_names(sheet, chosen if shares_column else None, notes)
    found = box_columns(sheet, names.index, options)
    if found is None:
        raise sheet.missing("box columns", "Name them x0, y0, x1, y1, or choose them with --box-columns.")
    fits = dict(zip(names.index.tolist(), paths_named(names.tolist(), paths.tolist()), strict=True))

    def file_of(row: int) -> str | None:
        path = (root or Path()) / fits[row][0] if len(fits[row]) == 1 else None
        return str(path) if path and path.is_absolute() else None

    corners, box_format = read_corners(sheet, found, file_of, notes)
    boxes = _by_path(sheet, corners.dropna(), names, fits)
    return FileBoxes(boxes.reindex(paths).set_axis(paths.index), box_format, sheet.column_roles())


def _by_path(sheet: Sheet, corners: pd.DataFrame, names: pd.Series, fits: dict[int, list[str]]) -> pd.DataFrame:
    rows = [row for row in corners.index.tolist() if fits[row]]
    for row in rows:
        if len(fits[row]) > 1:
            fitting = f"{count_of(len(fits[row]), 'image')} ({some_of(fits[row])})"
            raise sheet.error_at(row, f"{names[row]} fits {fitting}. Give its whole path.")
    boxes = corners.loc[rows].assign(row=rows, path=[fits[row][0] for row in rows])
    boxes = boxes.drop_duplicates(["path", *BOX_COLUMNS])
    for row, path in boxes.path[boxes.path.duplicated()].head(1).items():
        raise sheet.error_at(row, f"a second, different box for {path}. Keep one box an image.")
    return boxes.set_index("path")
