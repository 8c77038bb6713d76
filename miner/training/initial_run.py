"""Notices when a new run would show its starting weights the images in another way than they were trained."""

import pandas as pd

from miner.runs.history import read_images
from miner.runs.run import Run

_FLAGS = {"x0": ("boxes", "--boxes"), "view": ("views", "--view"), "encounter": ("encounters", "--encounter")}


def dropped_preparation(init: str, table: pd.DataFrame) -> list[str]:
    """A warning for each of the earlier run's boxes, views and encounters that the new images lack."""
    earlier = read_images(Run.open(init))
    return [
        f"The --init run {init} had {what}, and these images have none. If they should, give {flag}."
        for column, (what, flag) in _FLAGS.items()
        if _has(earlier[column]) and not _has(table[column])
    ]


def _has(column: pd.Series) -> bool:
    return bool((column.dropna() != "").any())
