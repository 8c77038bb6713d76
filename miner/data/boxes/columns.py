"""Finds the columns that hold boxes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from miner.data.options import DataOptions
from miner.data.sheets import Sheet
from miner.data.words import NO_VALUE, plain
from miner.errors import InputError
from miner.names import BOX_COLUMNS

_SIZES = (("w", "h"), ("width", "height"))
_FIRST_CORNERS = (("x", "y"), ("left", "top"), ("xmin", "ymin"), ("x0", "y0"), ("x1", "y1"))
_CENTRES = (("cx", "cy"), ("xc", "yc"), ("xcenter", "ycenter"), ("centerx", "centery"), ("xcentre", "ycentre"))
_HEADINGS: dict[tuple[str, ...], str] = {  # in order of preference
    tuple(BOX_COLUMNS): "xyxy",
    ("x1", "y1", "x2", "y2"): "xyxy",
    ("xmin", "ymin", "xmax", "ymax"): "xyxy",
    ("minx", "miny", "maxx", "maxy"): "xyxy",
    ("left", "top", "right", "bottom"): "xyxy",
    **{(*corner, *size): "xywh" for corner in _FIRST_CORNERS for size in _SIZES},
    **{(*centre, *size): "cxcywh" for centre in _CENTRES for size in _SIZES},
}
_COORDINATES = {word for words in _HEADINGS for word in words}
_BOX_WORDS = ("", "bbox", "box", "boundingbox", "bb", "crop", "roi", "rect")  # as in "Box left"; by preference
BOX_HEADINGS = ("bbox", *(box + word for box in _BOX_WORDS for word in _COORDINATES))


class BoxColumns(NamedTuple):
    columns: list[pd.Series]  # four, or one that holds four numbers
    box_format: str | None  # None where the headings do not tell


def box_columns(sheet: Sheet, rows: pd.Index, options: DataOptions) -> BoxColumns | None:
    if sheet.declines(options.box_columns):
        return None
    found = _chosen(sheet, options.box_columns, options.box_format) if options.box_columns else _usual(sheet, rows)
    if found is None:
        return None
    sheet.use("box", *found.columns)
    return BoxColumns([column[rows] for column in found.columns], options.box_format or found.box_format)


def suggested_box_columns(columns: list[pd.Series]) -> list[str]:
    """The names of four columns that look like a box, or of one that holds four numbers."""
    for _, names, _ in _groups([str(column.name) for column in columns]):
        if len(names) == 4:
            return names
    for column in columns:
        if _holds_four_numbers(column):
            return [str(column.name)]
    numbers = [pd.to_numeric(column.head(200), errors="coerce") for column in columns]
    for start in range(len(columns) - 3):
        names = [str(column.name) for column in columns[start : start + 4]]
        boxes = pd.concat(numbers[start : start + 4], axis=1).dropna().to_numpy(float)
        coordinates = sum(not _COORDINATES.isdisjoint(re.split(r"[\W_]+", name.lower())) for name in names)
        if len(boxes) and (coordinates > 1 or (boxes.min() >= 0 and (boxes[:, 2:] > boxes[:, :2]).all())):
            return names
    return []


def unpacked(cell: str) -> list[str]:
    """The parts of a cell such as [10, 20, 300, 150]."""
    return re.split(r"[\s,;]+", cell.strip("[]() "))


def _chosen(sheet: Sheet, typed: str, box_format: str | None) -> BoxColumns:
    names = [typed] if sheet.column(typed) is not None and typed.count(",") != 3 else typed.split(",")
    if len(names) not in (1, 4):
        raise InputError(f"--box-columns takes four columns, as A,B,C,D, or one that holds all four, not {typed!r}.")
    columns = [sheet.chosen_column(name.strip(), "--box-columns") for name in names]
    if len({column.name for column in columns}) < len(columns):
        raise InputError(f"--box-columns names a column twice: {typed}.")
    for _, ordered, known_format in _groups([str(column.name) for column in columns]):
        if len(ordered) == 4 and box_format in (None, known_format):
            return BoxColumns(sheet.columns(ordered), known_format)
    return BoxColumns(columns, None)


def _usual(sheet: Sheet, rows: pd.Index) -> BoxColumns | None:
    # Centres are left to a flag, as they mostly come as fractions of the image.
    groups = [group for group in _groups(sheet.header) if group[0] in _BOX_WORDS and group[2] != "cxcywh"]
    groups.sort(key=lambda group: _BOX_WORDS.index(group[0]))
    for _, names, box_format in groups:
        if len(names) == 4:
            return BoxColumns(sheet.columns(names), box_format)
    for column in sheet.columns(_BOX_WORDS[1:]):
        if plain(str(column.name)) == "bbox" or _holds_four_numbers(column[rows]):
            return BoxColumns([column], None)
    for _, names, box_format in groups:
        if len(names) == 3 and box_format == "xyxy":
            advice = f"A box needs a fourth beside {', '.join(names)}. Name all four with --box-columns."
            raise sheet.missing("complete set of box columns", advice)
    return None


def _groups(headings: list[str]) -> Iterator[tuple[str, list[str], str]]:
    """Headings that are coordinates with a word in common: that word, the headings in order, and their format."""
    by_word: dict[str, dict[str, str]] = defaultdict(dict)
    for heading in headings:
        name = plain(heading)
        for coordinate in _COORDINATES:
            for word in {name.removesuffix(coordinate), name.removeprefix(coordinate)} - {name}:
                by_word[word].setdefault(coordinate, heading)
    for word, found in sorted(by_word.items()):
        for coordinates, box_format in _HEADINGS.items():
            yield word, [found[coordinate] for coordinate in coordinates if coordinate in found], box_format


def _holds_four_numbers(column: pd.Series) -> bool:
    cells = [unpacked(cell) for cell in column[~column.str.lower().isin(NO_VALUE)].head(20)]
    number = re.compile(r"-?\d+\.?\d*(e[-+]?\d+)?")
    return bool(cells) and all(len(parts) == 4 and all(map(number.fullmatch, parts)) for parts in cells)
