"""Reads a label file into a table of image names, identities, splits, tags and boxes."""

from pathlib import Path

import pandas as pd

from miner.data.boxes import BOX_HEADINGS, boxes_in
from miner.data.columns import IDENTITY_HEADINGS, IMAGE_HEADINGS, identity_cells, image_names
from miner.data.folders import prefix_identities
from miner.data.options import DataOptions
from miner.data.query_flags import query_flags
from miner.data.sheets import Sheet, read_sheet
from miner.data.tags import add_tags
from miner.data.words import SPLITS, identity_named, is_image_name, some_of, split_named
from miner.errors import InputError

_SPLIT_HEADINGS = ("split", "subset", "set", "partition")


def label_sheet(file: Path, options: DataOptions) -> Sheet:
    if is_image_name(file.name):
        raise InputError(f"{file} is a single image. Give its folder, or a label file.")
    chosen = filter(None, [options.image_column, options.identity_column])
    return read_sheet(file, [*IMAGE_HEADINGS, *IDENTITY_HEADINGS, *BOX_HEADINGS, *chosen])


def read_labels(sheet: Sheet, options: DataOptions, labelled: bool, notes: list[str]) -> pd.DataFrame:
    """By row number: path (as the file spells it), identity, split, view, encounter, and the corners of any boxes."""
    table = image_names(sheet, options.image_column, notes).to_frame("path")
    if options.identity_prefix:
        table["identity"] = prefix_identities(table.path, notes)
    else:
        table["identity"] = _identities(sheet, table.index, options, labelled)
    table["split"] = _splits(sheet, table.index, notes)
    table["scored_as"] = query_flags(sheet, table.index, options)
    add_tags(table, sheet, options, notes)
    boxes = None if options.boxes else boxes_in(sheet, table.index)
    return table if boxes is None else table.join(boxes)


def _identities(sheet: Sheet, rows: pd.Index, options: DataOptions, labelled: bool) -> pd.Series | str:
    cells = identity_cells(sheet, options.identity_column)
    if cells is None:
        if labelled:
            raise sheet.lacks("column of identities", "Head it Id, or name it with --identity-column.")
        return ""
    cells = cells[rows]
    return cells.map({cell: identity_named(cell) for cell in cells.unique().tolist()})


def _splits(sheet: Sheet, rows: pd.Index, notes: list[str]) -> pd.Series | str:
    for column in sheet.columns(_SPLIT_HEADINGS):
        cells = column[rows]
        splits = cells.map({cell: split_named(cell) for cell in cells.unique()})
        strange = cells[(splits == "") & (cells != "")]
        if (splits != "").any():
            for row, cell in strange.head(1).items():
                raise sheet.fault(row, f"{cell!r} is not a split. Use one of {', '.join(SPLITS)}, or a blank.")
            return splits
        if len(strange):
            notes.append(f"The column {column.name!r} is not used, as it names no split: {some_of(strange.unique())}.")
    return ""


def column_names(file: Path) -> list[str]:
    """The headings of a label file, for a user to choose among."""
    return [heading for heading in label_sheet(file, DataOptions()).header if heading]
