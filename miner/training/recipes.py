"""Recipes: a loss, a way to batch pairs, and the mining settings that suit them."""

from collections.abc import Callable
from dataclasses import dataclass

from miner.mining.hardness import DEFAULT_HARDNESS
from miner.names import RecipeName
from miner.runs.settings import DEFAULT_REFRESH_EVERY, Settings
from miner.training.losses import ArcFaceLoss, BatchLoss, Loss, PairLoss, SubCentreArcFaceLoss
from miner.training.piotte import HeadLoss, noise_schedule


@dataclass(frozen=True)
class Recipe:
    loss: type[Loss]
    chained: bool
    hardness: float | None
    solver: str
    refresh_every: int
    renews_costs: bool = False  # between refreshes, from the training batches' embeddings
    fade_epochs: float = 0  # augmentation fades to nothing over this many last epochs
    # An image and its impostor get one pose, which keeps them look-alikes. A learned head would take that as a clue.
    poses_impostors_alike: bool = False
    # From the share of the run that is done to the width of the noise. It sets the hardness until the user does.
    noise: Callable[[float], float] | None = None


RECIPES: dict[str, Recipe] = {
    RecipeName.DEFAULT: Recipe(
        BatchLoss,
        chained=True,
        hardness=DEFAULT_HARDNESS,
        solver="auto",
        refresh_every=DEFAULT_REFRESH_EVERY,
        renews_costs=True,
        fade_epochs=3,
        poses_impostors_alike=True,
    ),
    RecipeName.CLASSIC: Recipe(PairLoss, chained=False, hardness=1.0, solver="lapjv", refresh_every=5),
    RecipeName.PIOTTE: Recipe(
        HeadLoss, chained=False, hardness=None, solver="auto", refresh_every=5, noise=noise_schedule
    ),
}

CENTRE_LOSSES: dict[str | None, type[Loss]] = {"arcface": ArcFaceLoss, "subcentre-arcface": SubCentreArcFaceLoss}


def chosen_loss(settings: Settings) -> type[Loss]:
    """The `loss` setting's, where "mined" and None stand for the recipe's own."""
    return CENTRE_LOSSES.get(settings.loss, RECIPES[settings.recipe].loss)
