"""Recipes: a loss, a way to batch pairs, and the mining settings that suit them."""

from collections.abc import Callable
from dataclasses import dataclass

from miner.mining.hardness import DEFAULT_HARDNESS
from miner.runs.settings import DEFAULT_REFRESH_EVERY
from miner.training.losses import BatchLoss, Loss, PairLoss


@dataclass(frozen=True)
class Recipe:
    loss: Callable[[], Loss]
    chained: bool
    hardness: float
    solver: str
    refresh_every: int


RECIPES = {
    "default": Recipe(
        BatchLoss, chained=True, hardness=DEFAULT_HARDNESS, solver="auto", refresh_every=DEFAULT_REFRESH_EVERY
    ),
    "classic": Recipe(PairLoss, chained=False, hardness=1.0, solver="lapjv", refresh_every=5),
}
