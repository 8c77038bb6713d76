"""The cost of a pair of embeddings, from 0 (the same) to 1 (opposite). NumPy only."""

from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import slices

METRICS = ("cosine", "l2")
_PAIRS_AT_ONCE = 512


def unit_rows(embeddings: np.ndarray) -> np.ndarray:
    """Each row at length one, as float32. A zero row stays zero."""
    rows = np.asarray(embeddings, dtype=np.result_type(embeddings, np.float32))
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))[:, None]
    return np.divide(rows, np.where(lengths > 0, lengths, 1), out=np.empty(rows.shape, np.float32))


def from_cosine_costs(costs: Any, metric: str) -> Any:
    """Costs under `metric`, given (1 - cosine) / 2 as an array or a tensor."""
    if metric not in METRICS:
        raise InputError(f"metric must be one of {', '.join(METRICS)}, not {metric!r}")
    costs = costs.clip(0, 1)
    # Half the distance between two unit vectors is the root of their cosine cost.
    return costs**0.5 if metric == "l2" else costs


def pair_costs(embeddings: np.ndarray, a: np.ndarray, b: np.ndarray, metric: str = "cosine") -> np.ndarray:
    """The (m,) float32 costs of the pairs (a[k], b[k]) of rows of `embeddings`."""
    rows, places = np.unique(np.concatenate([a, b]).astype(np.int64), return_inverse=True)
    return unit_pair_costs(unit_rows(embeddings[rows]), places[: len(a)], places[len(a) :], metric)


def unit_pair_costs(units: np.ndarray, a: np.ndarray, b: np.ndarray, metric: str) -> np.ndarray:
    """`pair_costs` for rows that have length one already."""
    costs = np.empty(len(a), np.float32)
    for part in slices(len(a), _PAIRS_AT_ONCE):
        # Differences stay exact for near-duplicates, where 1 - cosine is all rounding.
        differences = units[a[part]] - units[b[part]]
        costs[part] = np.einsum("ij,ij->i", differences, differences) / 4
    return from_cosine_costs(costs, metric)


def block_costs(row_embeddings: np.ndarray, column_embeddings: np.ndarray, metric: str = "cosine") -> np.ndarray:
    """The (r, c) float32 costs of every row against every column."""
    return unit_block_costs(unit_rows(row_embeddings), unit_rows(column_embeddings), metric)


def unit_block_costs(rows: np.ndarray, columns: np.ndarray, metric: str) -> np.ndarray:
    return from_cosine_costs((1 - rows @ columns.T) / 2, metric)
