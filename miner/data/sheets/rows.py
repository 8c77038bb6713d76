"""A file's rows, and which of them is its header."""

from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path

from miner.data.limits import MAX_ROWS
from miner.data.words import is_image_name, plain
from miner.errors import InputError

HEADER_WITHIN = 100  # rows
PADDING = " \t\r\n\xa0\u200b\ufeff"

Rows = list[tuple[int, list[str]]]  # each row's number, as an editor shows it, and its cells


def trimmed(rows: Iterable[tuple[int, list[str]]]) -> Rows:
    """Without the spaces around cells, and without empty rows."""
    stripped = ((number, [cell.strip(PADDING) for cell in cells]) for number, cells in rows)
    return [row for row in stripped if any(row[1])]


def refuse_too_many(rows: int, path: Path) -> None:
    if rows > MAX_ROWS + HEADER_WITHIN:
        raise InputError(f"{path} has {rows:,} rows, over the limit of {MAX_ROWS:,}.")


def names_image(cells: list[str]) -> bool:
    return any(map(is_image_name, cells))


def header_position(rows: Rows, expected: set[str]) -> int | None:
    """The early row with the most expected headings, else the widest above the first image. None if there is none."""
    early = [cells for _, cells in rows[:HEADER_WITHIN]]
    known = [_known_headings(cells, expected) for cells in early]
    widths = [sum(map(bool, cells)) for cells in early]
    if any(known):
        return max(range(len(early)), key=lambda i: (known[i], widths[i]))
    above = len(list(takewhile(lambda cells: not names_image(cells), early)))
    widest = max(range(above), key=widths.__getitem__, default=None)
    is_title = widest is not None and above < len(early) and widths[widest] == 1 < widths[above]
    return None if is_title else widest


def table_score(rows: Rows, expected: set[str]) -> tuple[int, bool, int]:
    """Higher for the better of two delimiters or worksheets."""
    early = [cells for _, cells in rows[:HEADER_WITHIN]]
    return (
        max((_known_headings(cells, expected) for cells in early), default=0),
        any(len(cells) > 1 and names_image(cells) for cells in early),
        max((sum(map(bool, cells)) for cells in early), default=0),
    )


def _known_headings(cells: list[str], expected: set[str]) -> int:
    return 0 if names_image(cells) else len(expected.intersection(map(plain, cells)))
