"""Reads a label file into a table of images, identities, splits, tags and boxes."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from miner.data.boxes.columns import BOX_HEADINGS, box_columns
from miner.data.boxes.corners import read_corners
from miner.data.columns import IDENTITY_HEADINGS, IMAGE_HEADINGS, identity_column, image_names
from miner.data.columns.query_flags import query_flags
from miner.data.columns.splits import read_splits
from miner.data.columns.unused import unused_column_notes
from miner.data.folders import prefix_identities
from miner.data.locate import existing_path, locate_images
from miner.data.options import DEFAULT_OPTIONS, DataOptions
from miner.data.sheets import Sheet, read_sheet
from miner.data.tags import add_tags
from miner.data.words import identity_named, is_image_name
from miner.errors import InputError


@dataclass(frozen=True)
class LabelFile:
    """`table` has a catalog's columns, by row of the sheet, `name`: the path as the file spells it, and `found`."""

    sheet: Sheet
    root: Path
    table: pd.DataFrame  # where the image is not found, `path` is its name
    box_format: str  # if it had to be worked out


def label_sheet(file: Path, options: DataOptions = DEFAULT_OPTIONS) -> Sheet:
    if is_image_name(file.name):
        raise InputError(f"{file} is a single image. Give its folder, or a label file.")
    return read_sheet(file, [*IMAGE_HEADINGS, *IDENTITY_HEADINGS, *BOX_HEADINGS, *options.chosen_headings()])


def column_names(file: Path) -> list[str]:
    """The columns of a label file, for a user to choose among."""
    sheet = label_sheet(file)
    return [str(column.name) for column in sheet.unused(sheet.cells.index)]


def read_label_file(
    file: Path,
    options: DataOptions,
    notes: list[str],
    *,
    labelled: bool = True,
    check_files: bool = True,
    keep_missing: bool = False,
) -> LabelFile:
    images = existing_path(options.images) if options.images else None
    sheet = label_sheet(file, options)
    names = image_names(sheet, options.image_column, notes)
    table = pd.DataFrame({"name": names, "path": names, "scored_as": query_flags(sheet, names.index, options)})
    add_tags(table, sheet, options, notes)
    table["split"] = read_splits(sheet, names.index, options.split_column)
    boxes = None if options.boxes else box_columns(sheet, names.index, options)
    table["identity"] = _identities(sheet, names, options, labelled, notes)
    notes.extend(unused_column_notes(sheet, names, options))

    root, box_format = images or file.parent, ""
    table["found"] = False
    if check_files:
        needed = (len(table) + 1) // 2 if labelled else 1
        if keep_missing:
            needed = 1 if images else 0  # a folder that was named must be the right one
        root, paths = locate_images(table, file, images, notes, needed)
        table["found"], table["path"] = paths != "", paths.mask(paths == "", names)
    if boxes:
        files = (root.as_posix() + "/" + table.path[table.found]).to_dict()
        corners, box_format = read_corners(sheet, boxes, files.get, notes)
        table = table.join(corners)
    return LabelFile(sheet, root, table, box_format)


def _identities(
    sheet: Sheet, names: pd.Series, options: DataOptions, labelled: bool, notes: list[str]
) -> pd.Series | str:
    if options.identity_prefix:
        return prefix_identities(names, notes)
    cells = identity_column(sheet, names, options.identity_column, required=labelled)
    return "" if cells is None else cells.map({cell: identity_named(cell) for cell in cells.unique().tolist()})
