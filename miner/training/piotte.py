"""Martin Piotte's comparison head and noise schedule, from his solution to Kaggle's 2018 humpback whale contest."""

import copy
import math

import torch
from torch import nn

from miner.mining.sources import CostFunction
from miner.training.losses import Loss, Targets, binary_cross_entropy

_HIDDEN = 32
_CPU_ACTIVATIONS = 2**19  # at once, so that they stay in the cache
_HIS_EPOCHS = 250


class ComparisonHead(nn.Module):
    """One small network judges each feature of a pair, and a dense layer weighs its judgements."""

    def __init__(self, dimensions: int) -> None:
        super().__init__()
        self.judge = nn.Sequential(nn.Linear(4, _HIDDEN), nn.ReLU(inplace=True), nn.Linear(_HIDDEN, 1))
        self.weigh = nn.Linear(dimensions, 1)
        # Equal weights make it a sum over features, like a distance, and so keep the cosines meaningful.
        nn.init.constant_(self.weigh.weight, dimensions**-0.5)

    def forward(self, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        """Two (..., dimensions) tensors of unit-length embeddings, which broadcast, to (...) logits of a match."""
        a, b = (side * math.sqrt(side.shape[-1]) for side in (a, b))
        apart = (a - b).abs()
        comparisons = torch.stack([a * b, a + b, apart, apart.square()], dim=-1)
        return self.weigh(self.judge(comparisons).squeeze(-1)).squeeze(-1)


class HeadLoss(Loss):
    """Binary cross-entropy of the head on the epoch's pairs. A pair's cost is one minus its match probability."""

    def __init__(self, dimensions: int, identities: int = 0) -> None:
        super().__init__(dimensions, identities)
        self.head = ComparisonHead(dimensions)
        # A checkpoint keeps this, from which the refresh's n x n costs can be had again.
        self.head_at_refresh = copy.deepcopy(self.head).requires_grad_(False)

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        matching, different = self._logits(embeddings, torch.stack([targets.matching, targets.different]))
        return binary_cross_entropy(matching, different)

    def costs(self, embeddings: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        return self._logits(embeddings, pairs).neg().sigmoid()

    def mining_cost(self) -> CostFunction:
        def block_costs(rows: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
            height = max(1, _CPU_ACTIVATIONS // (columns.numel() * _HIDDEN)) if rows.is_cpu else len(rows)
            logits = [self.head_at_refresh(part[:, None], columns) for part in rows.split(height)]
            return torch.cat(logits).neg().sigmoid()

        return block_costs

    def prepare_refresh(self) -> None:
        self.head_at_refresh.load_state_dict(self.head.state_dict())

    def _logits(self, embeddings: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        return self.head(embeddings[pairs[..., 0]], embeddings[pairs[..., 1]])


def noise_schedule(share_done: float) -> float:
    """The width of the uniform noise on the costs, with his 250 epochs fitted into a run of any length."""
    epoch = share_done * _HIS_EPOCHS
    if epoch < 10:
        return 1000.0
    if epoch < 150:
        return max(1.0, 100 * 0.63 ** ((epoch - 10) // 5))
    return 0.5 if epoch < 200 else 0.25
