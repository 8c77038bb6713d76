"""How much data a recipe can take. It needs no torch, so that New run can ask before it starts."""

from miner.errors import InputError
from miner.mining.sources import MAX_STORED_IMAGES
from miner.names import RecipeName
from miner.runs.settings import Settings


def check_image_limit(settings: Settings, trainable: int) -> None:
    learns_costs = settings.recipe == RecipeName.PIOTTE and settings.loss in (None, "mined")
    if learns_costs and trainable > MAX_STORED_IMAGES:
        raise InputError(
            f"The {settings.recipe} recipe stores a cost for every pair, so it takes at most {MAX_STORED_IMAGES:,} "
            f"trainable images, not {trainable:,}. The default recipe has no such limit."
        )
