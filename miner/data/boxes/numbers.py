"""Reads the four numbers of each box, however they are written."""

import numpy as np
import pandas as pd

from miner.data.boxes.columns import unpacked
from miner.data.sheets import Sheet
from miner.data.words import NO_VALUE


def box_cells(sheet: Sheet, columns: list[pd.Series]) -> pd.DataFrame:
    """Four columns of text."""
    if len(columns) == 4:
        return pd.concat(columns, axis=1)
    (packed,) = columns
    parts = [_four_parts(sheet, row, cell) for row, cell in packed.items()]
    return pd.DataFrame(parts, packed.index, [f"{packed.name}[{place}]" for place in range(4)], dtype=str)


def _four_parts(sheet: Sheet, row: int, cell: str) -> list[str]:
    parts = [""] * 4 if cell.lower() in NO_VALUE else unpacked(cell)
    if len(parts) != 4:
        raise sheet.error_at(row, f"the box {cell!r} is not four numbers.")
    return parts


def box_numbers(sheet: Sheet, cells: pd.DataFrame) -> pd.DataFrame:
    """Coordinates with either decimal mark. 1,045 and 1.045 are read only if other cells show what the mark means."""
    text = cells.stack().str.normalize("NFKC").str.replace("[ '\u2019]", "", regex=True)
    text = text[~text.str.lower().isin(NO_VALUE)]
    doubtful = text.str.fullmatch(r"[1-9]\d?[.,]\d{3}")
    marks = set(text[~doubtful & text.str.contains("[.,]")].str.replace(r".*([.,]).*", r"\1", regex=True))
    if len(marks) != 1:
        for (row, _), cell in text[doubtful].head(1).items():
            raise sheet.error_at(row, f"{cell} could be thousands or a decimal. Save numbers without separators.")
    else:
        grouping = r"\." if marks == {","} else ","
        text = text.str.replace(rf"^(\d+){grouping}(\d{{3}}\b)", r"\1\2", regex=True)
    numbers = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
    for row, heading in numbers.index[~np.isfinite(numbers)][:1]:
        raise sheet.error_at(row, f"{heading} is {cells.loc[row, heading]!r}, which is not a number of pixels.")
    return numbers.unstack().reindex(index=cells.index, columns=cells.columns).astype(float)
