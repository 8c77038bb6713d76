"""Finds the column of identities."""

import pandas as pd

from miner.data.columns.images import holds_file_names
from miner.data.sheets import Sheet
from miner.data.words import file_stem, fold, plain
from miner.errors import InputError

_CLEAR_HEADINGS = ("identity", "individualid", "individual", "animalid", "whaleid", "personid", "pid")
_LOOSE_HEADINGS = (
    *("id", "label", "name", "class", "animal", "whale", "person", "subject", "individualname", "animalname"),
    *("personname", "classid", "subjectid", "itemid", "productid", "vehicleid"),
)
IDENTITY_HEADINGS = _CLEAR_HEADINGS + _LOOSE_HEADINGS


def identity_column(sheet: Sheet, names: pd.Series, chosen: str | None, required: bool) -> pd.Series | None:
    """The identity cells of the rows of `names`. Call it last: without a header, it is the one column left over."""
    candidates = [sheet.chosen_column(chosen, "--identity-column")] if chosen else _candidates(sheet, names)
    candidates = [column[names.index] for column in candidates]
    if candidates and all(column.equals(candidates[0]) for column in candidates):
        sheet.use("identity", candidates[0])
        return candidates[0]
    if not required:
        return None
    if not candidates:
        raise sheet.missing("column of identities", "Name that column Id, or choose it with --identity-column.")
    choices = " or ".join(repr(column.name) for column in candidates)
    raise InputError(f"{sheet.path}: the identity could be in {choices}. Choose with --identity-column.")


def _candidates(sheet: Sheet, names: pd.Series) -> list[pd.Series]:
    if sheet.header_row is None:
        columns = sheet.unused(names.index)
    else:
        columns = sheet.columns(_CLEAR_HEADINGS) or sheet.columns(_LOOSE_HEADINGS)
    if len(columns) < 2:
        return columns
    return [column for column in columns if not _names_rows(column[names.index], names)] or columns


def _names_rows(cells: pd.Series, names: pd.Series) -> bool:
    """Whether a column is a row number, a key or the file's name. Names that never repeat may still be identities."""
    if not cells.is_unique:
        return False
    cells, names = cells.head(200), names.head(200)
    is_key = plain(str(cells.name)) == "id" or str(cells.name).startswith("column ")
    if is_key and cells.str.fullmatch(r"\d+([.,]0+)?|[0-9a-fA-F-]{16,}").all():
        return True
    return holds_file_names(cells) or cells.map(fold).tolist() == names.map(file_stem).tolist()
