"""Recipes: a loss, a way to batch pairs, and the mining settings that suit them."""

from collections.abc import Callable
from dataclasses import dataclass

from miner.mining.hardness import DEFAULT_HARDNESS
from miner.runs.settings import DEFAULT_REFRESH_EVERY
from miner.training.losses import BatchLoss, Loss, PairLoss
from miner.training.piotte import HeadLoss, noise_schedule


@dataclass(frozen=True)
class Recipe:
    loss: Callable[[int], Loss]  # from the embeddings' dimensions
    chained: bool
    hardness: float | None
    solver: str
    refresh_every: int
    # From the share of the run that is done to the width of the noise. It sets the hardness until the user does.
    noise: Callable[[float], float] | None = None


RECIPES = {
    "default": Recipe(
        BatchLoss, chained=True, hardness=DEFAULT_HARDNESS, solver="auto", refresh_every=DEFAULT_REFRESH_EVERY
    ),
    "classic": Recipe(PairLoss, chained=False, hardness=1.0, solver="lapjv", refresh_every=5),
    "piotte": Recipe(HeadLoss, chained=False, hardness=None, solver="auto", refresh_every=5, noise=noise_schedule),
}
