"""Turns a box's four numbers into two corners, working out from the images what unnamed numbers mean."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from miner.data.boxes.columns import BoxColumns
from miner.data.boxes.numbers import box_cells, box_numbers
from miner.data.images import UnreadableImage, image_size
from miner.data.sheets import Sheet
from miner.errors import InputError
from miner.names import BOX_COLUMNS

FileOfRow = Callable[[int], str | None]  # where the image of a sheet's row is, if that is known

_MEANINGS = {"xyxy": "two corners", "xywh": "a corner and a size", "cxcywh": "a centre and a size"}
_SIZE_HEADINGS = (("imagewidth", "imageheight"), ("imgwidth", "imgheight"), ("width", "height"))
_MEASURED = 100  # images
_OVERHANG = 1.05  # detectors and people draw a little past an image's edge
_STRAY_SHARE = 0.05  # of boxes, that may be wrong under the right reading


def read_corners(sheet: Sheet, found: BoxColumns, file_of: FileOfRow, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """Each row's corners, NaN where it has no box; and the format, if it had to be worked out."""
    cells = box_cells(sheet, found.columns)
    numbers = box_numbers(sheet, cells).set_axis(BOX_COLUMNS, axis=1)
    numbers[(numbers == 0).all(axis=1) | (numbers == -1).all(axis=1)] = np.nan  # how detectors write "found nothing"
    given = numbers.dropna(how="all")
    if len(given) and given.max(axis=None) <= 2:
        raise InputError(
            f"{sheet.path} gives boxes as fractions of the image. Give them in pixels, or give --box-columns none."
        )
    inferred = "" if found.box_format else _infer_format(sheet, given, file_of, notes)
    box_format = found.box_format or inferred or "xywh"
    sheet.roles[f"box, as {_MEANINGS[box_format]}"] = sheet.roles.pop("box")
    corners = _as_corners(numbers, box_format)
    for row in given.index[~_has_area(corners.loc[given.index])][:1]:
        box = ", ".join(f"{heading}={cell}" for heading, cell in cells.loc[row].items())
        problem = f"the box {box}, read as {_MEANINGS[box_format]}, is incomplete or has no area."
        raise sheet.error_at(row, f"{problem} Correct it, leave it blank, or give --box-format.")
    return corners, inferred


def _as_corners(numbers: pd.DataFrame, box_format: str) -> pd.DataFrame:
    first, second = np.hsplit(numbers.to_numpy(float), 2)
    if box_format == "cxcywh":
        first = first - second / 2
    if box_format != "xyxy":
        second = first + second
    return pd.DataFrame(np.hstack([first, second]), numbers.index, BOX_COLUMNS)


def _has_area(corners: pd.DataFrame) -> pd.Series:
    return (corners.x1 > corners.x0) & (corners.y1 > corners.y0)


def _infer_format(sheet: Sheet, numbers: pd.DataFrame, file_of: FileOfRow, notes: list[str]) -> str:
    """Corners if only they fit the images, else a corner and a size; "" if the numbers cannot be corners at all."""
    if numbers.empty or _has_area(numbers).mean() < 1 - _STRAY_SHARE:
        return ""
    sizes = _image_sizes(sheet, numbers.index, file_of)
    too_large = {name: _count_too_large(_as_corners(numbers, name), sizes) for name in ("xyxy", "xywh")}
    boxes = f"The boxes of {sheet.path.name} are read as"
    if too_large["xywh"] - too_large["xyxy"] >= max(1, _STRAY_SHARE * len(sizes)):
        notes.append(
            f"{boxes} two corners: as a corner and a size, {too_large['xywh']} of the {len(sizes)} checked would run "
            "out of their images. To read them so anyway, give --box-format xywh."
        )
        return "xyxy"
    notes.append(f"{boxes} x, y, width and height. If they are two corners, give --box-format xyxy.")
    return "xywh"


def _count_too_large(corners: pd.DataFrame, sizes: pd.DataFrame) -> int:
    return int((corners.loc[sizes.index, sizes.columns] > _OVERHANG * sizes).any(axis=1).sum())


def _image_sizes(sheet: Sheet, rows: pd.Index, file_of: FileOfRow) -> pd.DataFrame:
    """The far corner of a sample of the images: from their files, or else from columns of widths and heights."""
    files = [(row, file) for row in rows.tolist() if (file := file_of(row))]
    sizes = {}
    for row, file in files[:: max(1, len(files) // _MEASURED)]:
        with suppress(UnreadableImage):
            sizes[row] = image_size(file)
    for headings in () if sizes else _SIZE_HEADINGS:
        if len(columns := sheet.columns(headings)) == 2:
            stated = pd.concat(columns, axis=1, keys=["x1", "y1"]).loc[rows]
            return stated.apply(pd.to_numeric, errors="coerce").dropna()
    return pd.DataFrame(list(sizes.values()), list(sizes), ["x1", "y1"], dtype=float)
