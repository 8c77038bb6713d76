"""Where costs come from: a stored matrix, or embeddings multiplied block by block."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import as_real_array, is_tensor, slices, spread_evenly
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_block_costs, unit_pair_costs
from miner.mining.participants import Exclusions

CostFunction = Callable[[Any, Any], Any]

MAX_STORED_IMAGES = 20_000
CELLS_AT_ONCE = 2**21
_LARGEST_COST = 1e30  # Costs with noise added, and their sums, must fit in float32.
_PROBABILITY_ERROR = 1e-5
_SAMPLED_ROWS, _FEWEST_MATCHES = 64, 10
_COSINE_ERROR = 2.5e-7  # Of a cosine cost from a float32 product.
_HEAD_BLOCK = (32, 256)  # A learned head may hold thousands of activations for each cell.


@dataclass(frozen=True)
class StoredCosts:
    matrix: np.ndarray  # Square, C-contiguous, float32 or float64.
    resolution: ClassVar[float] = 0.0

    @staticmethod
    def of(matrix: np.ndarray) -> StoredCosts:
        """Copies only a matrix of another type or layout."""
        return StoredCosts(np.require(matrix, _float_type(matrix), ("C", "A")))

    def __len__(self) -> int:
        return len(self.matrix)

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return self.matrix[rows]

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matrix[a, b]

    def total(self, columns: np.ndarray) -> float:
        return float(self.pairs(np.arange(len(self)), columns).sum(dtype=np.float64))

    def rounding_of(self, columns: np.ndarray) -> float:
        """How far rounding in the costs themselves may have moved the total of this assignment."""
        return 0.0


@dataclass(frozen=True)
class EmbeddingCosts:
    units: np.ndarray  # (n, d) float32 rows of length one.
    metric: str
    device: Any  # The torch device that scans, or None for NumPy.
    resolution: ClassVar[float] = 1.2e-7  # Smaller differences between costs are only rounding.

    def __len__(self) -> int:
        return len(self.units)

    def take(self, positions: np.ndarray) -> EmbeddingCosts:
        """`positions` are sorted and distinct."""
        return self if len(positions) == len(self) else replace(self, units=self.units[positions])

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return unit_block_costs(self.units[rows], self.units, self.metric)

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return unit_pair_costs(self.units, a, b, self.metric)

    def rounding_of(self, columns: np.ndarray) -> float:
        if self.metric == "cosine":
            return len(self) * _COSINE_ERROR
        costs = self.pairs(np.arange(len(self)), columns).astype(np.float64)
        return float((np.sqrt(costs**2 + 2 * _COSINE_ERROR) - costs).sum())  # The root magnifies errors near zero.


Costs = StoredCosts | EmbeddingCosts


@dataclass(frozen=True)
class PrecomputedCosts:
    """A user's matrix, or a cost function's results. Those are slow to get, so they cover only the participants."""

    members: np.ndarray  # Sorted positions in the labels.
    matrix: np.ndarray

    def take(self, positions: np.ndarray) -> StoredCosts:
        if np.array_equal(positions, self.members):
            return StoredCosts(self.matrix)
        places = np.searchsorted(self.members, positions)
        return StoredCosts(self.matrix[np.ix_(places, places)])

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matrix[np.searchsorted(self.members, a), np.searchsorted(self.members, b)].astype(np.float32)


def ready_costs(costs: Any, size: int) -> PrecomputedCosts:
    """A checked copy of a user's matrix, as programs go on to overwrite theirs."""
    matrix = as_real_array(costs, "costs", masked_as=np.inf)
    if matrix.shape != (size, size):
        raise InputError(f"costs must have shape {size, size}, a row and a column for each label, not {matrix.shape}")
    copy: np.ndarray = np.empty(matrix.shape, _float_type(matrix))
    for part in slices(size, CELLS_AT_ONCE // size):
        copy[part] = _checked_rows(matrix[part], "costs", np.arange(size)[part], np.arange(size))
    return PrecomputedCosts(np.arange(size), copy)


def warn_of_similarities(costs: PrecomputedCosts, identities: np.ndarray) -> None:
    """Warns if matches cost more than impostors. It is no error, as an untrained head can start that way round."""
    known = np.flatnonzero(identities >= 0)
    rows = known[spread_evenly(len(known), _SAMPLED_ROWS)]
    block, same = costs.matrix[np.ix_(rows, known)], identities[rows, None] == identities[known]
    impostors = np.sort(block[~same & (block < np.inf)])
    matches = block[same & (rows[:, None] != known)]
    # Programs forbid same-identity cells with one large value, or with any that is far above the real costs.
    if len(impostors) and len(np.unique(matches)) > _FEWEST_MATCHES:
        usual = impostors[9 * len(impostors) // 10]
        matches = matches[matches <= usual + 10 * (usual - impostors[0])]
        share = np.searchsorted(impostors, matches).sum() / (len(impostors) * max(len(matches), 1))
        if share > 0.8:
            warnings.warn(
                f"costs: a matching pair costs more than a different one {share:.0%} of the time, so these look like "
                "similarities, and the easiest pairs would be mined. Low must mean hard: pass -scores",
                stacklevel=3,
            )


def check_probabilities(costs: PrecomputedCosts, exclusions: Exclusions) -> None:
    """Forbidden cells may hold anything, as programs often mark them with a large number."""
    for part in slices(len(costs.members), CELLS_AT_ONCE // len(costs.members)):
        block = costs.matrix[part]
        outside = (block < -_PROBABILITY_ERROR) | ((block > 1 + _PROBABILITY_ERROR) & (block < np.inf))
        if outside.any() and (outside := outside & ~exclusions.forbids(costs.members[part, None], costs.members)).any():
            raise InputError(f"cost_is_probability needs costs from 0 to 1, but one is {block[outside][0]:g}")


def _checked_rows(block: np.ndarray, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`block`, with inf for every cost that is too large to be anything but a stand-in for it."""
    block = np.asarray(block, _float_type(block))
    if (bad := ~(block > -_LARGEST_COST)).any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"{name} must hold no NaN and nothing below {-_LARGEST_COST:g}, "
            f"but row {rows[row]}, column {columns[column]} is {block[row, column]:g}"
        )
    return np.where(block < _LARGEST_COST, block, np.inf)


def _float_type(matrix: np.ndarray) -> type:
    return np.float32 if np.can_cast(matrix.dtype, np.float32) else np.float64


def check_storable(size: int) -> None:
    if size > MAX_STORED_IMAGES:
        raise InputError(
            f"cost: a function's costs are stored, which takes {4e-9 * size**2:.1f} GB for {size:,} images; "
            f"the limit is {MAX_STORED_IMAGES:,} images, and 'cosine' and 'l2' have none"
        )


def scanning_device(device: Any) -> Any:
    """`device` if scans should run on it. NumPy is as fast as torch on a CPU, and scans need float64."""
    if device is None or str(device).partition(":")[0] == "cpu":
        return None
    import torch

    try:
        torch.zeros(1, dtype=torch.float64, device=device)
    except TypeError, RuntimeError:  # Apple's MPS has none.
        return None
    return device


def checked_device(device: Any) -> Any:
    if device is None or device == "cpu":
        return device
    import torch

    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, TypeError, AssertionError, ImportError) as error:
        raise InputError(f"device {device!r} cannot be used: {error}") from error


def evaluate(
    cost: CostFunction, embeddings: np.ndarray, members: np.ndarray, device: Any, check_cancel: CancelCheck
) -> PrecomputedCosts:
    """Calls a user's cost function on every block of pairs of `members`."""
    import torch

    check_storable(size := len(members))
    tensor = torch.tensor(embeddings[members], device=device)
    height, width = _HEAD_BLOCK
    matrix = np.empty((size, size), np.float32)
    with torch.no_grad():
        for top in range(0, size, height):
            rows = tensor[top : top + height]
            blocks = []
            for columns in tensor.split(width):
                check_cancel()
                block = cost(rows, columns)
                if not is_tensor(block):
                    block = torch.tensor(as_real_array(block, "the result of cost", masked_as=np.inf))
                if block.shape != (len(rows), len(columns)):
                    raise InputError(f"cost must return shape {len(rows), len(columns)}, not {tuple(block.shape)}")
                blocks.append(block)
            band = as_real_array(torch.cat(blocks, dim=1), "the result of cost")  # Waits for the GPU.
            matrix[top : top + height] = _checked_rows(band, "the result of cost", members[top:], members)
    return PrecomputedCosts(members, matrix)
