"""Reads crop boxes from a label file or a file of their own, and pairs them with images."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.columns import IMAGE_HEADINGS, image_names
from miner.data.sheets import Sheet, read_sheet
from miner.data.words import NO_VALUE, count_of, fold, is_image_name, some_of
from miner.errors import InputError
from miner.names import BOX_COLUMNS

_CORNER_HEADINGS = (
    BOX_COLUMNS,
    ["x1", "y1", "x2", "y2"],
    ["xmin", "ymin", "xmax", "ymax"],
    ["left", "top", "right", "bottom"],
)
_SIZE_HEADINGS = (
    ["x", "y", "w", "h"],
    ["x", "y", "width", "height"],
    ["left", "top", "width", "height"],
    ["bboxx", "bboxy", "bboxw", "bboxh"],
    ["bboxx", "bboxy", "bboxwidth", "bboxheight"],
)
BOX_HEADINGS = ("bbox", *(heading for group in _CORNER_HEADINGS + _SIZE_HEADINGS for heading in group))


def boxes_in(sheet: Sheet, rows: pd.Index) -> pd.DataFrame | None:
    """The corners of the box in each of `rows`, NaN where it has none; None if the sheet has no box columns."""
    found = _box_cells(sheet, rows)
    if found is None:
        return None
    cells, holds_sizes = found
    boxes = _numbers(sheet, cells).set_axis(BOX_COLUMNS, axis=1)
    boxes[(boxes == 0).all(axis=1) | (boxes == -1).all(axis=1)] = np.nan  # how detectors write "found nothing"
    if holds_sizes:
        boxes[["x1", "y1"]] += boxes[["x0", "y0"]].to_numpy()
    given = boxes.dropna(how="all")
    if len(given) and given.max(axis=None) <= 2:
        raise InputError(f"{sheet.path} gives boxes as fractions of the image. Give them in pixels.")
    for row in given.index[~((given.x1 > given.x0) & (given.y1 > given.y0))][:1]:
        box = ", ".join(f"{heading}={cell}" for heading, cell in cells.loc[row].items())
        raise sheet.fault(row, f"the box {box} is incomplete or has no area. Correct it, or leave it blank.")
    return boxes


def boxes_for(paths: pd.Series, file: Path, image_column: str | None, notes: list[str]) -> pd.DataFrame:
    """The box that `file` gives each of `paths`, NaN for none. The file may spell more or less of each path."""
    sheet = read_sheet(file, [*IMAGE_HEADINGS, *BOX_HEADINGS, *filter(None, [image_column])])
    shares_column = image_column is not None and sheet.column(image_column) is not None
    names = image_names(sheet, image_column if shares_column else None, notes)
    boxes = boxes_in(sheet, names.index)
    if boxes is None:
        raise sheet.lacks("box columns", "Head them x0, y0, x1, y1.")
    boxes = boxes.dropna()
    boxes["path"] = _paths_named(sheet, names[boxes.index], paths.unique().tolist())
    boxes = boxes.dropna().drop_duplicates()
    for row, path in boxes.path[boxes.path.duplicated()].head(1).items():
        raise sheet.fault(row, f"a second, different box for {path}. Keep one box an image.")
    return boxes.set_index("path").reindex(paths).set_axis(paths.index)


def _paths_named(sheet: Sheet, names: pd.Series, paths: list[str]) -> list[str | None]:
    """For each name, the one path that ends with it, or that it ends with."""
    by_stem = defaultdict(list)
    for path in paths:
        by_stem[_stem(path)].append(path)
    exact = set(paths)
    named: list[str | None] = []
    for row, name in zip(names.index.tolist(), names.tolist(), strict=True):
        fits = [name] if name in exact else [path for path in by_stem.get(_stem(name), ()) if _same_tail(name, path)]
        if len(fits) > 1:
            fitting = f"{count_of(len(fits), 'image')} ({some_of(fits)})"
            raise sheet.fault(row, f"{name} fits {fitting}. Give its whole path.")
        named.append(fits[0] if fits else None)
    return named


def _without_ending(name: str) -> str:
    return name.rpartition(".")[0] if is_image_name(name) else name


def _stem(path: str) -> str:
    return fold(_without_ending(path.rpartition("/")[2]))


def _same_tail(name: str, path: str) -> bool:
    if not (is_image_name(name) and is_image_name(path)):
        name, path = _without_ending(name), _without_ending(path)
    name, path = fold("/" + name), fold("/" + path)
    return name.endswith(path) or path.endswith(name)


def _box_cells(sheet: Sheet, rows: pd.Index) -> tuple[pd.DataFrame, bool] | None:
    """Four columns of text, and whether the last two are a width and a height."""
    groups = [(sheet.columns(group), group) for group in _CORNER_HEADINGS + _SIZE_HEADINGS]
    for columns, group in groups:
        if len(columns) == 4:
            return pd.concat(columns, axis=1).loc[rows], group in _SIZE_HEADINGS
    if (packed := sheet.column("bbox")) is not None:
        unpacked = [_unpack(sheet, row, cell) for row, cell in packed[rows].items()]
        return pd.DataFrame(unpacked, index=rows, columns=_SIZE_HEADINGS[0]), True
    for columns, group in groups:
        if len(columns) == 3 and group in _CORNER_HEADINGS:
            raise sheet.lacks("complete set of box columns", f"A box needs {', '.join(group)}.")
    return None


def _unpack(sheet: Sheet, row: int, cell: str) -> list[str]:
    if cell.lower() in NO_VALUE:
        return [""] * 4
    parts = re.split(r"[\s,;]+", cell.strip("[]() "))
    if len(parts) != 4:
        raise sheet.fault(row, f"the bbox {cell!r} is not four numbers: x, y, width, height.")
    return parts


def _numbers(sheet: Sheet, cells: pd.DataFrame) -> pd.DataFrame:
    """Coordinates with either decimal mark. 1,045 and 1.045 are read only if other cells show what the mark means."""
    text = cells.stack().str.normalize("NFKC").str.replace("[ '\u2019]", "", regex=True)
    text = text[~text.str.lower().isin(NO_VALUE)]
    doubtful = text.str.fullmatch(r"[1-9]\d?[.,]\d{3}")
    marks = set(text[~doubtful & text.str.contains("[.,]")].str.replace(r".*([.,]).*", r"\1", regex=True))
    if len(marks) != 1:
        for (row, _), cell in text[doubtful].head(1).items():
            raise sheet.fault(row, f"{cell} could be thousands or a decimal. Save numbers without separators.")
    else:
        grouping = r"\." if marks == {","} else ","
        text = text.str.replace(rf"^(\d+){grouping}(\d{{3}}\b)", r"\1\2", regex=True)
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    for row, heading in numbers.index[~np.isfinite(numbers)][:1]:
        raise sheet.fault(row, f"{heading} is {cells.loc[row, heading]!r}, which is not a number of pixels.")
    return numbers.unstack().reindex(index=cells.index, columns=cells.columns).astype(float)
