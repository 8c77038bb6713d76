"""Reads the worksheet of an Excel or OpenDocument workbook that holds the labels."""

from dataclasses import dataclass
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from miner.data.sheets.rows import PADDING, Rows, refuse_too_many, table_score, trimmed
from miner.data.sheets.workbook_layout import DAMAGE, Merge, check_layout
from miner.data.words import some_of
from miner.errors import InputError


@dataclass(frozen=True)
class Worksheet:
    content: Rows
    encoding: str = ""

    def rows(self) -> Rows:
        return self.content

    untrimmed_rows = rows


def read_worksheet(path: Path, expected: set[str]) -> Worksheet:
    try:
        ods_merges = check_layout(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = {}
            for name in book.sheet_names:
                sheet = book.get_sheet_by_name(name, load_merged_cells=not ods_merges)
                sheets[name] = _rows(sheet, ods_merges[name] if ods_merges else sheet.merged_cell_ranges, path)
    except (CalamineError, *DAMAGE) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from error
    scores = {name: table_score(trimmed(rows[:1000]), expected) for name, rows in sheets.items()}
    best = max(scores, key=lambda name: scores[name])
    rivals = [name for name, score in scores.items() if score[0] == scores[best][0] and any(score[:2])]
    if len(rivals) > 1:
        raise InputError(f"{path} has labels on several sheets ({some_of(rivals)}). Save the one to use by itself.")
    return Worksheet(sheets[best])


def _rows(sheet: CalamineSheet, merges: list[Merge], path: Path) -> Rows:
    """The rows that hold something, as far as the last column that does."""
    refuse_too_many(sheet.height, path)
    if sheet.start is None:
        return []
    first_row, first_column = sheet.start
    filled = ((number, row) for number, row in enumerate(sheet.to_python(), first_row) if row.count("") < len(row))
    rows = {number: [_cell_text(cell) for cell in row] for number, row in filled}
    # An identity merged down beside its photos is stored in the top cell only.
    for (top, left), (bottom, _) in merges:
        if top in rows and 0 <= (column := left - first_column) < sheet.width:
            for number in rows.keys() & range(top + 1, min(bottom + 1, first_row + sheet.height)):
                rows[number][column] = rows[top][column]
    columns = reversed(range(sheet.width))
    width = next((i + 1 for i in columns if any(row[i].strip(PADDING) for row in rows.values())), 0)
    return [(number + 1, row[:width]) for number, row in rows.items()]


def _cell_text(cell: object) -> str:
    """A workbook stores the identity 7 as the number 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
