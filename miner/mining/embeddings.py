"""Checks embeddings, and gathers them from training batches."""

from typing import Any

import numpy as np

from miner.mining.arrays import as_real_array


def checked_embeddings(embeddings: Any, rows: int, per: str, *, directions: bool) -> np.ndarray:
    """A (rows, d) float32 copy. With `directions`, zero rows are refused, as they point nowhere."""
    array = as_real_array(embeddings, "embeddings")
    if array.ndim != 2 or len(array) != rows or array.shape[1] == 0:
        raise ValueError(f"embeddings must have shape ({rows}, d), one row for each {per}, not {array.shape}")
    with np.errstate(over="ignore"):
        array = np.array(array, dtype=np.float32, order="C")
    _refuse_rows(~np.isfinite(array).all(axis=1), "hold NaN or infinity")
    if directions:
        _refuse_rows(~array.any(axis=1), "are all zero")
    return array


def _refuse_rows(bad: np.ndarray, fault: str) -> None:
    if bad.any():
        raise ValueError(f"embeddings: {bad.sum()} of {len(bad)} rows {fault}, first row {bad.argmax()}")


def checked_indices(indices: Any, size: int) -> np.ndarray:
    array = as_real_array(indices, "indices")
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise ValueError(f"indices must be a flat list of integers, not {array.dtype} of shape {array.shape}")
    if array.size and (array.min() < 0 or array.max() >= size):
        raise ValueError(f"indices must lie in 0 to {size - 1}, but run from {array.min()} to {array.max()}")
    return array.astype(np.int64)


def gather(gathered: np.ndarray | None, last: np.ndarray | None, size: int, width: int) -> np.ndarray:
    """The array that batches are written into: NaN marks a row that has never been given."""
    if gathered is None:
        fits = last is not None and last.shape[1] == width
        return last.copy() if last is not None and fits else np.full((size, width), np.nan, np.float32)
    if gathered.shape[1] != width:
        raise ValueError(f"embeddings have {width} columns, but earlier batches had {gathered.shape[1]}")
    return gathered
