"""Where costs come from: a stored matrix, or embeddings multiplied block by block."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import as_real_array, is_tensor
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_block_costs, unit_pair_costs

CostFunction = Callable[[Any, Any], Any]

MAX_STORED_IMAGES = 20_000
_COSINE_ERROR = 2.5e-7  # Of a cosine cost from a float32 product.
_HEAD_BLOCK = (32, 256)  # A learned head may hold thousands of activations for each cell.


@dataclass(frozen=True)
class StoredCosts:
    matrix: np.ndarray  # Square, C-contiguous, float32 or float64.
    resolution: ClassVar[float] = 0.0

    def __len__(self) -> int:
        return len(self.matrix)

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return self.matrix[rows]

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matrix[a, b]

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

    def take(self, positions: np.ndarray) -> "EmbeddingCosts":
        return replace(self, units=self.units[positions])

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
class HeadCosts:
    """A cost function's results. It is dear, so they cover only the images that were taking part."""

    members: np.ndarray  # Sorted positions in the labels.
    matrix: np.ndarray

    def take(self, positions: np.ndarray) -> StoredCosts:
        if np.array_equal(positions, self.members):
            return StoredCosts(self.matrix)
        places = np.searchsorted(self.members, positions)
        return StoredCosts(self.matrix[np.ix_(places, places)])

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matrix[np.searchsorted(self.members, a), np.searchsorted(self.members, b)]


def check_storable(size: int) -> None:
    if size > MAX_STORED_IMAGES:
        raise InputError(
            f"cost: a function's costs are stored, which takes {4e-9 * size**2:.1f} GB for {size:,} images; "
            f"the limit is {MAX_STORED_IMAGES:,} images, and 'cosine' and 'l2' have none"
        )


def scanning_device(device: Any) -> Any:
    """`device` if scans should run on it. NumPy is as fast as torch on a CPU, and Apple's MPS has no float64."""
    return None if device is None or str(device).partition(":")[0] in ("cpu", "mps") else device


def checked_device(device: Any) -> Any:
    if device is None or device == "cpu":
        return device
    import torch

    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, TypeError, AssertionError, ImportError) as error:
        raise InputError(f"device {device!r} cannot be used: {error}") from error


def evaluate(
    cost: CostFunction, embeddings: np.ndarray, members: np.ndarray, device: Any, checkpoint: CancelCheck
) -> HeadCosts:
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
                checkpoint()
                block = cost(rows, columns)
                block = block if is_tensor(block) else torch.tensor(as_real_array(block, "the result of cost"))
                if block.shape != (len(rows), len(columns)):
                    raise InputError(f"cost must return shape {len(rows), len(columns)}, not {tuple(block.shape)}")
                blocks.append(block)
            band = as_real_array(torch.cat(blocks, dim=1), "the result of cost")  # Waits for the GPU.
            if not (band > -np.inf).all():
                raise InputError("cost returned NaN or minus infinity")
            matrix[top : top + height] = band
    return HeadCosts(members, matrix)
