"""Reads which images of a score are queries, and which the gallery that they are looked up in."""

import numpy as np
import pandas as pd

from miner.data.options import DataOptions
from miner.data.sheets import Sheet
from miner.data.words import NO_VALUE, split_named, truth_named


def query_flags(sheet: Sheet, rows: pd.Index, options: DataOptions) -> pd.Series | str:
    """For each row "query", "gallery", "both" or "neither", or "" where it has no flags."""
    is_query = _flags(sheet, rows, "query", options.query_column)
    in_gallery = _flags(sheet, rows, "gallery", options.gallery_column)
    if is_query is None:
        if in_gallery is None:
            return ""
        is_query = ~in_gallery
    elif in_gallery is None:
        in_gallery = ~is_query
    kinds = np.array(["neither", "query", "gallery", "both"])
    kind = kinds[is_query.to_numpy(int, na_value=0) + 2 * in_gallery.to_numpy(int, na_value=0)]
    return pd.Series(kind, rows, dtype=str).mask(is_query.isna() & in_gallery.isna(), "")


def _flags(sheet: Sheet, rows: pd.Index, side: str, chosen: str | None) -> pd.Series | None:
    """True, False or missing for each row, from a column of yes and no, or of the words query and gallery."""
    column = sheet.chosen_column(chosen, f"--{side}-column") if chosen else sheet.column(f"is{side}")
    if column is None:
        return None
    sheet.use(f"{side} flag", column)
    cells = column[rows]
    meanings = {cell: split == side if (split := split_named(cell)) else truth_named(cell) for cell in cells.unique()}
    flags = cells.map(meanings).astype("boolean")
    for row, cell in cells[flags.isna() & ~cells.str.lower().isin(NO_VALUE)].head(1).items():
        raise sheet.error_at(row, f"{column.name} is {cell!r}. Use True, False or a blank.")
    return flags
