"""Losses over a batch of unit-length embeddings."""

import math
from typing import NamedTuple

import torch
from torch import nn
from torch.nn import functional

from miner.mining.sources import CostFunction


class Targets(NamedTuple):
    """What is known of a batch's k images."""

    matching: torch.Tensor  # (p, 2) the epoch's pairs, as positions in the batch
    different: torch.Tensor
    identities: torch.Tensor  # (k,) codes
    views: torch.Tensor


def pair_cosines(embeddings: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
    return (embeddings[pairs[..., 0]] * embeddings[pairs[..., 1]]).sum(dim=-1)


def binary_cross_entropy(matching: torch.Tensor, different: torch.Tensor) -> torch.Tensor:
    """From each kind of pair's logits of a match. The two kinds weigh the same."""
    return (functional.softplus(-matching).mean() + functional.softplus(different).mean()) / 2


class Loss(nn.Module):
    """A loss, and the cost that goes with it."""

    def __init__(self, dimensions: int, identities: int = 0) -> None:
        """`identities` bounds the codes in `Targets.identities`, each of which keeps its meaning all through a run."""
        super().__init__()

    def costs(self, embeddings: torch.Tensor, pairs: torch.Tensor) -> torch.Tensor:
        """The cost that mining would give each pair."""
        return (1 - pair_cosines(embeddings, pairs)) / 2

    def mining_cost(self) -> str | CostFunction:
        """The same, as `PairMiner` takes it."""
        return "cosine"

    def prepare_refresh(self) -> None:
        """Bring `mining_cost` up to date, where it is learned."""


class PairLoss(Loss):
    """Binary cross-entropy on the epoch's pairs alone."""

    def __init__(self, dimensions: int, identities: int = 0) -> None:
        super().__init__(dimensions, identities)
        self.log_slope = nn.Parameter(torch.tensor(2.3))
        self.even_cosine = nn.Parameter(torch.tensor(0.5))

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        matching, different = (
            self.log_slope.exp() * (pair_cosines(embeddings, pairs) - self.even_cosine)
            for pairs in (targets.matching, targets.different)
        )
        return binary_cross_entropy(matching, different)


class BatchLoss(Loss):
    """Each match against every impostor in the batch, among which the mined one is usually the hardest."""

    temperature = 0.1

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        logits = embeddings @ embeddings.T / self.temperature
        same_identity = targets.identities[:, None] == targets.identities
        matches = (same_identity & (targets.views[:, None] == targets.views)).fill_diagonal_(False)
        impostors = logits.masked_fill(same_identity, -1e4).logsumexp(dim=1, keepdim=True)
        per_image = (functional.softplus(impostors - logits) * matches).sum(dim=1) / matches.sum(dim=1).clamp(min=1)
        return per_image.mean()


class ArcFaceLoss(Loss):
    """Deng et al., 2019: each image against a learned centre for every identity, with a margin on its own angle."""

    centres_each = 1
    margin = math.radians(10)

    def __init__(self, dimensions: int, identities: int) -> None:
        super().__init__(dimensions, identities)
        # AdaCos's rule (Zhang et al., 2019). The usual 32 made three times the errors in the benchmark's tuning.
        self.scale = math.sqrt(2) * math.log(max(identities, 16))
        # Only their directions count, and short vectors turn within the few steps that each identity gets.
        self.centres = nn.Parameter(0.01 * torch.randn(identities, self.centres_each, dimensions))

    def forward(self, embeddings: torch.Tensor, targets: Targets) -> torch.Tensor:
        cosines = torch.einsum("kd,icd->kic", embeddings, functional.normalize(self.centres, dim=2)).amax(dim=2)
        own = targets.identities[:, None]
        angles = cosines.gather(1, own).clamp(-0.9999, 0.9999).acos()  # the slope of acos is infinite at the ends
        with_margin = (angles + self.margin).clamp(max=math.pi).cos()
        return functional.cross_entropy(self.scale * cosines.scatter(1, own, with_margin), targets.identities)


class SubCentreArcFaceLoss(ArcFaceLoss):
    """Deng et al., 2020: the nearest of three centres counts, so that other views and wrong labels get their own."""

    centres_each = 3
