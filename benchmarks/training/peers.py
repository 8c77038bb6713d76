"""pytorch-metric-learning's losses, miners and sampler, and the settings among which each is tuned."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_metric_learning import losses, miners, samplers

from miner.mining.batches import Batch
from miner.training.losses import Loss, Targets

NO_PAIRS = np.empty((0, 2), np.int64)


class PeerLoss(Loss):
    def __init__(self, loss: torch.nn.Module, miner: torch.nn.Module | None = None) -> None:
        super().__init__(0)
        self.loss, self.miner = loss, miner

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        mined = self.miner(embeddings, targets.identities) if self.miner else None
        return self.loss(embeddings, targets.identities, mined)


def multi_similarity(identities: int, dimensions: int, beta: float, base: float) -> Loss:
    return PeerLoss(losses.MultiSimilarityLoss(beta=beta, base=base), miners.MultiSimilarityMiner())


def batch_hard(identities: int, dimensions: int, margin: float) -> Loss:
    return PeerLoss(losses.TripletMarginLoss(margin), miners.BatchHardMiner())


def supervised_contrastive(identities: int, dimensions: int, temperature: float) -> Loss:
    return PeerLoss(losses.SupConLoss(temperature))


def arcface(identities: int, dimensions: int, margin: float, scale: float) -> Loss:
    loss = losses.ArcFaceLoss(identities, dimensions, margin, scale)
    loss.W.data *= 0.01  # at their usual size, the class centres would hardly move in so few steps
    return PeerLoss(loss)


@dataclass(frozen=True)
class Peer:
    loss: Callable[..., Loss]
    grid: list[dict[str, float]]  # `m` is the images of an identity in a batch, and the rest goes to the loss


PEERS = {
    "multi-similarity": Peer(
        multi_similarity, [{"m": m, "beta": beta, "base": 0.5} for m in (2, 4) for beta in (15, 50)]
    ),
    "batch-hard": Peer(batch_hard, [{"m": m, "margin": margin} for m in (2, 4) for margin in (0.1, 0.3)]),
    "supervised-contrastive": Peer(
        supervised_contrastive, [{"m": m, "temperature": t} for m in (2, 4) for t in (0.05, 0.1)]
    ),
    "arcface": Peer(arcface, [{"m": 2, "margin": margin, "scale": s} for margin in (10, 28.6) for s in (16, 32)]),
}


def sampled_batches(identities: np.ndarray, m: int, batch_size: int) -> list[Batch]:
    """One pass's worth of images, to the nearest batch."""
    count = round(len(identities) / batch_size)
    images = np.array(list(samplers.MPerClassSampler(identities, m, batch_size, count * batch_size)))
    return [Batch(batch, NO_PAIRS, NO_PAIRS) for batch in images.reshape(count, batch_size)]
