"""Finds the column that says which split each image is in."""

import re

import pandas as pd

from miner.data.columns.identities import IDENTITY_HEADINGS
from miner.data.sheets import Sheet
from miner.data.words import NO_VALUE, SPLITS, plain, split_named, truth_named
from miner.errors import InputError

SPLIT_HEADINGS = ("split", "subset", "set", "partition")
_SPLIT_IN_HEADING = re.compile("split|subset|partition")


def read_splits(sheet: Sheet, rows: pd.Index, chosen: str | None) -> pd.Series | str:
    if sheet.declines(chosen):
        return ""
    cells = sheet.chosen_column(chosen, "--split-column")[rows] if chosen else _split_column(sheet, rows)
    if cells is None:
        return ""
    sheet.use("split", cells)
    if flagged := split_flagged_by(cells):
        meanings = {True: flagged, False: "test" if flagged == "train" else "train", None: ""}
        return cells.map({cell: meanings[truth_named(cell)] for cell in cells.unique()})
    splits = _splits(cells)
    for row, cell in cells[(splits == "") & ~cells.str.lower().isin(NO_VALUE)].head(1).items():
        raise sheet.error_at(
            row,
            f"{cell!r} in {cells.name!r} is not a split. Use one of {', '.join(SPLITS)}, or a blank. "
            "To read no splits, give --split-column none.",
        )
    return splits


def splits_among(cells: pd.Series) -> set[str]:
    """The splits that a column names, and "" if it holds anything else. Only its first kinds of value are read."""
    return {split_named(cell) for cell in cells.unique()[:50] if cell.lower() not in NO_VALUE}


def split_flagged_by(cells: pd.Series) -> str:
    """The split of a column of yes and no, such as is_test, or ""."""
    split = split_named(re.sub("^(is|in|for)|flag$", "", plain(str(cells.name))))
    return split if split and holds_truths(cells) else ""


def holds_truths(cells: pd.Series) -> bool:
    truths = {truth_named(cell) for cell in cells.unique()[:50] if cell.lower() not in NO_VALUE}
    return bool(truths) and None not in truths


def has_split_heading(cells: pd.Series) -> bool:
    heading = plain(str(cells.name))
    return heading in SPLIT_HEADINGS or bool(_SPLIT_IN_HEADING.search(heading))


def _split_column(sheet: Sheet, rows: pd.Index) -> pd.Series | None:
    """A usual heading wins. Failing that, the values tell, as training on test images would go unnoticed."""
    for column in sheet.columns(SPLIT_HEADINGS):
        if any(splits_among(column[rows])):
            return column[rows]
    candidates = [cells for cells in sheet.unused(rows) if _holds_splits(cells)]
    if any(not _splits(cells).equals(_splits(candidates[0])) for cells in candidates[1:]):
        choices = " or ".join(repr(cells.name) for cells in candidates)
        raise InputError(
            f"{sheet.path}: the split could be in {choices}. Choose with --split-column, or give it as none."
        )
    return candidates[0] if candidates else None


def _holds_splits(cells: pd.Series) -> bool:
    splits = splits_among(cells)
    if has_split_heading(cells):
        return any(splits)
    return len(splits) > 1 and "" not in splits and plain(str(cells.name)) not in IDENTITY_HEADINGS


def _splits(cells: pd.Series) -> pd.Series:
    return cells.map({cell: split_named(cell) for cell in cells.unique()})
