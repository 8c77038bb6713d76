"""The methods that ours is held against, and the settings among which each is tuned."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from pytorch_metric_learning import distances, losses, miners

from benchmarks.training.samplers import GraphSampler, Sampler
from miner.training.losses import BatchLoss, Loss, Targets

_MEMORY_WARM_UP = 100  # steps. As in the paper, the memory waits until the embeddings drift less


class PeerLoss(Loss):
    def __init__(self, loss: torch.nn.Module, miner: torch.nn.Module | None = None) -> None:
        super().__init__(0)
        self.loss, self.miner = loss, miner

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        mined = self.miner(embeddings, targets.identities) if self.miner else None
        return self.loss(embeddings, targets.identities, mined)


class MemoryLoss(PeerLoss):
    """Cross-batch memory (Wang et al., 2020): a loss within the batch, plus the same against the latest embeddings."""

    def __init__(self, loss: torch.nn.Module, dimensions: int, size: int) -> None:
        super().__init__(loss)
        self.memory, self.steps = losses.CrossBatchMemory(loss, dimensions, size), 0

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        self.steps += 1
        within = super().forward(embeddings, targets)
        return within + self.memory(embeddings, targets.identities) if self.steps > _MEMORY_WARM_UP else within


def multi_similarity(dimensions: int, identities: int, beta: float) -> Loss:
    return PeerLoss(losses.MultiSimilarityLoss(beta=beta), miners.MultiSimilarityMiner())


def batch_hard(dimensions: int, identities: int, margin: float) -> Loss:
    return PeerLoss(losses.TripletMarginLoss(margin), miners.BatchHardMiner())


def supervised_contrastive(dimensions: int, identities: int, temperature: float) -> Loss:
    return PeerLoss(losses.SupConLoss(temperature))


def arcface(dimensions: int, identities: int, margin: float, scale: float) -> Loss:
    loss = losses.ArcFaceLoss(identities, dimensions, math.radians(margin), scale)
    loss.weight.data *= 0.01  # at their usual size, the class centres would hardly move in so few steps
    return PeerLoss(loss)


def with_memory(dimensions: int, identities: int, loss: str, size: int) -> Loss:
    if loss == "contrastive":  # the paper's
        return MemoryLoss(losses.ContrastiveLoss(1, 0.5, distance=distances.CosineSimilarity()), dimensions, size)
    return MemoryLoss(losses.SupConLoss(0.1), dimensions, size)


def our_loss(dimensions: int, identities: int, temperature: float) -> Loss:
    loss = BatchLoss(dimensions, identities)
    loss.temperature = temperature
    return loss


@dataclass(frozen=True)
class Peer:
    family: str  # the best of each family goes on to the test
    loss: Callable[..., Loss]
    grid: list[dict[str, Any]]  # `m` is the images of an identity in a batch, and the rest goes to the loss
    sampler: type[Sampler] = Sampler


LIBRARY, GRAPH, MEMORY = "pytorch-metric-learning", "graph sampling", "cross-batch memory"
PEERS = {
    "supervised-contrastive": Peer(
        LIBRARY,
        supervised_contrastive,
        [{"m": m, "temperature": t} for m, t in ((2, 0.07), (2, 0.1), (2, 0.14), (4, 0.1))],
    ),
    "batch-hard": Peer(LIBRARY, batch_hard, [{"m": 2, "margin": margin} for margin in (0.1, 0.3, 0.5)]),
    "multi-similarity": Peer(LIBRARY, multi_similarity, [{"m": m, "beta": 15} for m in (2, 4)]),
    "arcface": Peer(LIBRARY, arcface, [{"m": 2, "margin": 10, "scale": scale} for scale in (7, 10, 16, 32)]),
    "graph": Peer(
        GRAPH,
        our_loss,
        [{"m": m, "temperature": t} for m, t in ((2, 0.1), (2, 0.15), (2, 0.22), (4, 0.15))],
        GraphSampler,
    ),
    "memory": Peer(
        MEMORY,
        with_memory,
        [{"m": 2, "loss": loss, "size": size} for loss in ("contrastive", "supcon") for size in (512, 2048)]
        + [{"m": 2, "loss": "supcon", "size": 8192}],
    ),
}
