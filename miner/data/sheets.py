"""Reads a CSV, TSV or workbook as text cells, finding its delimiter and its header row."""

import csv
import io
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from miner.data.limits import MAX_ROWS, MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES
from miner.data.words import WORKBOOK_ENDINGS, is_image_name, plain, some_of
from miner.errors import InputError
from miner.spreadsheets import unguarded

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 100  # rows
_PADDING = " \t\r\n\xa0\u200b\ufeff"

_Rows = list[tuple[int, list[str]]]  # each row's number, as an editor shows it, and its cells


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    cells: pd.DataFrame  # trimmed text; columns by position, rows by their number in the file

    def column(self, name: str) -> pd.Series | None:
        """The column headed `name`, whatever its case, spaces and punctuation."""
        exact = [i for i, heading in enumerate(self.header) if heading == name]
        found = exact or [i for i, heading in enumerate(self.header) if plain(heading) == plain(name)]
        if any(not self.cells[i].equals(self.cells[found[0]]) for i in found[1:]):
            raise InputError(f"{self.path} has two different columns named {self.header[found[0]]!r}. Rename one.")
        return self.cells[found[0]].rename(self.header[found[0]]) if found else None

    def columns(self, names: Collection[str]) -> list[pd.Series]:
        """Those of the named columns that the sheet has, in the order asked for."""
        return [column for name in names if (column := self.column(name)) is not None]

    def lacks(self, what: str, advice: str) -> InputError:
        headings = some_of(filter(None, self.header), 12)
        return InputError(f"{self.path} has no {what}. Its columns are: {headings}. {advice}")

    def fault(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}: {problem}")


def read_sheet(path: Path, headings: Collection[str]) -> Sheet:
    """The table in a file, whose header is the early row with the most of the expected `headings`."""
    expected = {plain(heading) for heading in headings}
    is_workbook = path.suffix.lower() in WORKBOOK_ENDINGS
    limit = MAX_WORKBOOK_BYTES if is_workbook else MAX_TEXT_BYTES
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit // 10**6} MB for a file of its kind.")
        rows = _workbook_rows(path, expected) if is_workbook else _text_rows(path, expected)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not rows:
        raise InputError(f"{path} is empty.")
    start = max(range(min(len(rows), _HEADER_WITHIN)), key=lambda i: _header_score(rows[i][1], expected))
    header = rows[start][1]
    if any(map(is_image_name, header)):
        raise InputError(f"{path} has no header row. Add one above row {rows[0][0]}, such as: Image,Id")
    return Sheet(path, header, _cells_under(header, rows[start + 1 :], path))


def _header_score(cells: list[str], expected: set[str]) -> tuple[int, bool, int]:
    """Failing any known heading, the first widest row that is not data: the one to quote in the error."""
    known = len(expected.intersection(map(plain, cells)))
    is_data = any(map(is_image_name, cells))
    return 0 if is_data else known, len(cells) > 1 and not is_data, sum(map(bool, cells))


def _best_header_score(rows: _Rows, expected: set[str]) -> tuple[int, bool, int]:
    return max((_header_score(cells, expected) for _, cells in rows[:_HEADER_WITHIN]), default=(0, False, 0))


def _cells_under(header: list[str], rows: _Rows, path: Path) -> pd.DataFrame:
    width = len(header)
    rows = [(number, cells) for number, cells in rows if cells != header]  # joined files repeat their header
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    for number, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells under a header of {width}. "
                    "Name every column, and put quotes around a value that contains the delimiter."
                )
            cells[:] = (cells + [""] * width)[:width]
    return unguarded(pd.DataFrame([cells for _, cells in rows], index=[number for number, _ in rows], dtype=str))


def _filled(rows: Iterable[tuple[int, list[str]]]) -> _Rows:
    trimmed = ((number, [cell.strip(_PADDING) for cell in cells]) for number, cells in rows)
    return [row for row in trimmed if any(row[1])]


def _refuse_too_many(rows: int, path: Path) -> None:
    if rows > MAX_ROWS + _HEADER_WITHIN:
        raise InputError(f"{path} has {rows:,} rows, over the limit of {MAX_ROWS:,}.")


def _text_rows(path: Path, expected: set[str]) -> _Rows:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.') from error
    _refuse_too_many(text.count("\n"), path)
    head = [line[:10_000] for line in islice(io.StringIO(text[:1_000_000]), _HEADER_WITHIN)]

    def header_score_with(delimiter: str) -> tuple[int, bool, int]:
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in head)
        return _best_header_score(_filled(enumerate(rows)), expected)

    # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
    delimiter = max(_DELIMITERS, key=header_score_with)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows: _Rows = []
    start = 1
    try:
        for cells in reader:
            rows.append((start, cells))
            start = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, row {start}: a quote is out of place or never closed ({error}).") from error
    return _filled(rows)


def _workbook_rows(path: Path, expected: set[str]) -> _Rows:
    try:
        with CalamineWorkbook.from_path(path) as book:
            worksheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names)
            sheets = {worksheet.name: _worksheet_rows(worksheet, path) for worksheet in worksheets}
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or CSV.") from error
    scores = {name: _best_header_score(rows, expected) for name, rows in sheets.items()}
    best = max(scores, key=lambda name: scores[name])
    rivals = [name for name, score in scores.items() if score[0] == scores[best][0] > 0]
    if len(rivals) > 1:
        raise InputError(f"{path} has labels on several sheets ({some_of(rivals)}). Save the one to use by itself.")
    return sheets[best]


def _worksheet_rows(sheet: CalamineSheet, path: Path) -> _Rows:
    _refuse_too_many(sheet.height, path)
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # An identity merged down beside its photos is stored in the top cell only.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return _filled(enumerate(rows, 1))


def _cell_text(cell: object) -> str:
    """A workbook stores the identity 7 as the number 7.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
