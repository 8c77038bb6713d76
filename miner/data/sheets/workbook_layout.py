"""Looks at where a workbook's cells are before it is read.

The reader takes memory for every cell up to the farthest that holds anything, so a space typed into the last row
would cost gigabytes. It also knows nothing of an OpenDocument sheet's merged cells.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase
from typing import IO
from xml.etree import ElementTree

from miner.data.limits import MAX_EMPTY_CELLS, MAX_TEXT_BYTES
from miner.errors import InputError

Merge = tuple[tuple[int, int], tuple[int, int]]  # the row and column, from 0, of its first and last cell

DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ElementTree.ParseError)
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d+)"[^>]*(?<!/)>(?!</)')
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


@dataclass
class _Extent:
    cells: int = 0  # that hold something
    rows: int = 0
    columns: int = 0

    def add(self, cells: int, last_row: int, last_column: int) -> None:
        self.cells += cells
        self.rows, self.columns = max(self.rows, last_row), max(self.columns, last_column)

    def check(self, path: Path) -> None:
        if self.rows * self.columns > MAX_EMPTY_CELLS + 10 * self.cells or self.cells > MAX_TEXT_BYTES // 10:
            raise InputError(
                f"{path} has a sheet that reaches row {self.rows:,} and column {_letters(self.columns)} with only "
                f"{self.cells:,} cells filled. A stray space does that. Delete the rows below the table and the "
                "columns beside it, or save it as CSV."
            )


def check_layout(path: Path) -> dict[str, list[Merge]]:
    """Refuses a sheet that is vast and nearly empty. Returns the merged cells of each OpenDocument sheet."""
    if not zipfile.is_zipfile(path):  # an .xls sheet has at most 256 columns and 65,536 rows
        return {}
    with zipfile.ZipFile(path) as archive:
        parts = {part.filename: part for part in archive.infolist() if part.filename.endswith(".xml")}
        if any(part.file_size > MAX_TEXT_BYTES for part in parts.values()):
            raise InputError(f"{path} unpacks to over {MAX_TEXT_BYTES // 10**6} MB. Save the labels as CSV.")
        if "content.xml" in parts:
            with archive.open("content.xml") as content:
                return dict(_ods_sheets(content, path))
        for name in parts:
            if "worksheets/" in name:
                with archive.open(name) as sheet:
                    _xlsx_extent(sheet).check(path)
    return {}


def _xlsx_extent(sheet: IO[bytes]) -> _Extent:
    extent, rest = _Extent(), b""
    while block := sheet.read(2**22):
        whole, _, rest = (rest + block).rpartition(b"row>")
        if cells := _FILLED_CELL.findall(whole):
            letters = max({column for column, _ in cells}, key=lambda column: (len(column), column))
            extent.add(len(cells), max(int(row) for _, row in cells), _column_number(letters.decode()))
    return extent


def _ods_sheets(content: IO[bytes], path: Path) -> Iterator[tuple[str, list[Merge]]]:
    extent, merges, row = _Extent(), list[Merge](), 0
    for _, element in ElementTree.iterparse(content):
        if element.tag == f"{_TABLE}table":
            extent.check(path)
            yield element.get(f"{_TABLE}name", ""), merges
            extent, merges, row = _Extent(), [], 0
        elif element.tag == f"{_TABLE}table-row":
            height, column = _count(element, "rows-repeated"), 0
            for cell in element:
                width = _count(cell, "columns-repeated")
                if len(cell) or any(name.endswith("}value-type") for name in cell.attrib):
                    extent.add(height * width, row + height, column + width)
                    if (span := _count(cell, "rows-spanned")) > 1:
                        merges.append(((row, column), (row + span - 1, column)))
                column += width
            row += height
            element.clear()


def _count(element: ElementTree.Element, what: str) -> int:
    count = element.get(f"{_TABLE}number-{what}", "")
    return int(count) if count.isdecimal() else 1


def _column_number(letters: str) -> int:
    return sum(26**place * (ascii_uppercase.index(letter) + 1) for place, letter in enumerate(reversed(letters)))


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + ascii_uppercase[(column - 1) % 26] if column else ""
