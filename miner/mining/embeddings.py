"""Checks embeddings, and gathers them from training batches."""

from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import as_real_array, spread_evenly


def checked_embeddings(embeddings: Any, rows: int, per: str, *, directions: bool) -> np.ndarray:
    """A (rows, d) float32 copy. With `directions`, zero rows are refused, as they have no direction."""
    array = as_real_array(embeddings, "embeddings")
    if array.ndim != 2 or len(array) != rows or array.shape[1] == 0:
        raise InputError(f"embeddings must have shape ({rows}, d), one row for each {per}, not {array.shape}")
    if _is_cost_matrix(array):
        raise InputError(
            f"embeddings is a {rows:,} x {rows:,} matrix of costs or similarities between the images, not a row of "
            "features for each image. A cost matrix goes in as refresh(costs=matrix), where low means hard"
        )
    with np.errstate(over="ignore"):
        array = np.array(array, dtype=np.float32, order="C")
    _refuse_rows(~np.isfinite(array).all(axis=1), "hold NaN or infinity")
    if directions:
        _refuse_rows(~array.any(axis=1), "are all zero")
    return array


def _is_cost_matrix(array: np.ndarray) -> bool:
    """Embeddings can be square too, but their columns are not images: no symmetry, and no special diagonal."""
    if len(array) != array.shape[1] or len(array) < 4:
        return False
    sampled = spread_evenly(len(array), 128)
    sample = array[np.ix_(sampled, sampled)].astype(np.float64)
    above = np.triu_indices(len(sample), 1)
    mirrored = np.stack([sample[above], sample.T[above]])
    mirrored = mirrored[:, (np.abs(mirrored) < 1e100).all(axis=0)]
    if 2 * np.count_nonzero(mirrored) <= mirrored.size or not np.ptp(mirrored, axis=1).all():
        return False  # One-hot or constant rows are symmetric by accident.
    if (sample.diagonal() == sample[0, 0]).all() and len(sample) >= 8:
        return True
    # Noise or a learned head makes costs only nearly symmetric. Few cells can look so by chance.
    return bool(np.corrcoef(*mirrored)[0, 1] > (0.9 if len(sample) >= 8 else 1 - 1e-6))


def _refuse_rows(bad: Any, fault: str) -> None:
    if bad.any():
        raise InputError(f"embeddings: {bad.sum()} of {len(bad)} rows {fault}, first row {bad.argmax()}")


def checked_indices(indices: Any, size: int) -> np.ndarray:
    array = as_real_array(indices, "indices")
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise InputError(f"indices must be a flat list of integers, not {array.dtype} of shape {array.shape}")
    if array.size and (array.min() < 0 or array.max() >= size):
        raise InputError(f"indices must lie in 0 to {size - 1}, but run from {array.min()} to {array.max()}")
    return array.astype(np.int64)


class BatchEmbeddings:
    """The latest embedding of each image from training batches, on top of those of the last refresh."""

    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows  # NaN marks an image that has never had one.

    @staticmethod
    def after(last: np.ndarray | None, size: int, width: int) -> BatchEmbeddings:
        if last is not None and last.shape[1] == width:
            return BatchEmbeddings(last.copy())
        return BatchEmbeddings(np.full((size, width), np.nan, np.float32))

    def put(self, indices: np.ndarray, batch: np.ndarray) -> None:
        if batch.shape[1] != self.rows.shape[1]:
            raise InputError(f"embeddings have {batch.shape[1]} columns, but earlier batches had {self.rows.shape[1]}")
        self.rows[indices] = batch

    def complete(self, identities: np.ndarray, participants: np.ndarray) -> np.ndarray:
        """All rows. An image that was in no batch gets its identity's mean; failing that, zeros if it cannot train."""
        missing = np.isnan(self.rows[:, 0])
        rows = np.nan_to_num(self.rows)
        if missing.any():
            known = ~missing & (identities >= 0)
            counts = np.bincount(identities[known], minlength=identities.max() + 2)  # The last is for unknown, -1.
            lost = participants[counts[identities[participants]] == 0]
            if len(lost):
                raise InputError(
                    f"refresh: update has had no embeddings for the identities of {len(lost)} images, "
                    f"first image {lost[0]}; finish an epoch first, or pass all embeddings"
                )
            sums = np.zeros((len(counts), rows.shape[1]), np.float32)
            np.add.at(sums, identities[known], rows[known])
            rows[missing] = (sums / counts.clip(1)[:, None])[identities[missing]]
        return rows
