"""Where costs come from: a stored matrix, or embeddings multiplied block by block."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.mining.arrays import as_real_array, is_tensor
from miner.mining.cancelling import Checkpoint
from miner.mining.costs import from_cosine_costs, pair_costs, unit_rows

CostFunction = Callable[[Any, Any], Any]

MAX_STORED_IMAGES = 20_000
_HEAD_BLOCK = (32, 256)  # A learned head may hold thousands of activations for each cell.


@dataclass(frozen=True)
class StoredCosts:
    matrix: np.ndarray

    def __len__(self) -> int:
        return len(self.matrix)

    def take(self, positions: np.ndarray) -> "StoredCosts":
        whole = np.array_equal(positions, np.arange(len(self)))
        return self if whole else StoredCosts(self.matrix[np.ix_(positions, positions)])

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return self.matrix[rows]

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self.matrix[a, b]


class EmbeddingCosts:
    def __init__(self, embeddings: np.ndarray, metric: str, device: Any) -> None:
        self.units, self.metric, self.device = unit_rows(embeddings), metric, device

    def __len__(self) -> int:
        return len(self.units)

    def take(self, positions: np.ndarray) -> "EmbeddingCosts":
        return EmbeddingCosts(self.units[positions], self.metric, self.device)

    def rows(self, rows: np.ndarray) -> np.ndarray:
        return from_cosine_costs((1 - self.units[rows] @ self.units.T) / 2, self.metric)

    def pairs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return pair_costs(self.units, a, b, self.metric)


Costs = StoredCosts | EmbeddingCosts


def evaluate(cost: CostFunction, embeddings: np.ndarray, device: Any, checkpoint: Checkpoint) -> StoredCosts:
    """Calls a user's cost function on every block of pairs."""
    import torch

    size = len(embeddings)
    tensor = torch.tensor(embeddings, device=device)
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
                    raise ValueError(f"cost must return shape {len(rows), len(columns)}, not {tuple(block.shape)}")
                blocks.append(block)
            band = as_real_array(torch.cat(blocks, dim=1), "the result of cost")  # Waits for the GPU.
            if not (band > -np.inf).all():
                raise ValueError("cost returned NaN or minus infinity")
            matrix[top : top + height] = band
    return StoredCosts(matrix)
