"""Finds images that training has seen, by their content. Tables have `digest`, `identity` and the box columns."""

import pandas as pd

from miner.names import BOX_COLUMNS


def copies_of(images: pd.DataFrame, seen: pd.DataFrame) -> pd.Series:
    """Whether each of `images` shows what one of `seen` does. Two animals, boxed apart in one photo, do not."""
    seen = seen[seen["digest"] != ""]
    same_file = images["digest"].isin(seen["digest"])
    if not same_file.any():
        return same_file
    whole = images["x0"].isna() | images["digest"].isin(seen["digest"][seen["x0"].isna()])
    return same_file & (whole | rows_in(images, seen, ["digest", "identity"]) | rows_in(images, seen, _CROP))


def rows_in(images: pd.DataFrame, others: pd.DataFrame, columns: list[str]) -> pd.Series:
    """Whether one of `others` agrees with each row in these columns."""
    keys = (pd.MultiIndex.from_frame(table[columns]) for table in (images, others))
    return pd.Series(next(keys).isin(next(keys)), images.index)


_CROP = ["digest", *BOX_COLUMNS]
