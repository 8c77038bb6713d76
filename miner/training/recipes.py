"""Recipes: a loss, a way to batch pairs, and the mining settings that suit them."""

from collections.abc import Callable
from dataclasses import dataclass

from miner.mining.batches import Batch, chained_batches, separate_batches
from miner.mining.hardness import DEFAULT_HARDNESS
from miner.runs.settings import DEFAULT_REFRESH_EVERY
from miner.training.losses import BatchLoss, Loss, PairLoss


@dataclass(frozen=True)
class Recipe:
    loss: Callable[[], Loss]
    batches: Callable[..., list[Batch]]
    hardness: float
    solver: str
    refresh_every: int


RECIPES = {
    "default": Recipe(BatchLoss, chained_batches, DEFAULT_HARDNESS, "auto", DEFAULT_REFRESH_EVERY),
    "classic": Recipe(PairLoss, separate_batches, 1.0, "lapjv", 5),
}
