"""The settings that the user left to the miner, chosen from the recipe, the data and the device."""

import math
from dataclasses import replace
from typing import Any

import torch

from miner.data.catalog import Catalog
from miner.data.profile import ImageProfile, profile_images
from miner.errors import InputError
from miner.model.architecture import Architecture
from miner.model.blocks import backbone_blocks
from miner.model.network import Embedder
from miner.model.user_code import names_a_function
from miner.runs.settings import BUILTIN_BACKBONE, Settings, parse_size
from miner.training.limits import check_image_limit
from miner.training.recipes import RECIPES
from miner.training.stages import (
    LARGE_BACKBONE,
    PATCH_SIDE,
    SMALL_BACKBONE,
    affordable_side,
    frozen_blocks,
    photo_backbone,
    plan_stages,
)

# A pretrained backbone has little to offer on images whose longer side is no more than this.
SMALL_IMAGE_SIDE = 64
# Mirrored images are as much again to learn, which pays only in a run long enough to learn the plain ones by heart.
_EPOCHS_TO_REORIENT = 10


def choose_network(
    settings: Settings, catalog: Catalog, device: torch.device, initial: Architecture | None
) -> tuple[Settings, int]:
    """Settings with a backbone, a size and their augmentation, and the number of colour channels."""
    if initial:
        size, turns = f"{initial.width}x{initial.height}", initial.turns if initial.turns > 1 else None
        settings = _fill(settings, backbone=initial.backbone, size=size, turns=turns)
        if settings.colour is not None and settings.orientations:
            return settings, initial.channels
    profile = profile_images(catalog)
    simple = catalog.synthetic or profile.bilevel or max(profile.width, profile.height) <= SMALL_IMAGE_SIDE
    if settings.backbone in (SMALL_BACKBONE, LARGE_BACKBONE) or not (settings.backbone or simple):
        is_square = not settings.size or len(set(parse_size(settings.size))) == 1
        settings = _fill(settings, turns=4 if profile.lies_both_ways and is_square else None)
        settings = _fill(settings, backbone=photo_backbone(settings, len(catalog.table), device))
    settings = _fill(settings, backbone=BUILTIN_BACKBONE)
    short = (settings.epochs or _epochs_for(settings, len(catalog.table), device)) < _EPOCHS_TO_REORIENT
    # Drawings and glyphs have no lighting to ignore, and make as good a drawing any way up.
    orientations = 1 if settings.backbone != BUILTIN_BACKBONE or short else 8 if profile.bilevel else 2
    settings = _fill(settings, colour=0.0 if profile.bilevel else 0.25, orientations=orientations)
    if initial:
        return settings, initial.channels
    if settings.turns == 4:
        profile = replace(profile, width=(side := round(math.sqrt(profile.width * profile.height))), height=side)
    if settings.backbone != BUILTIN_BACKBONE:
        return _fill(settings, size=_photo_size(settings, profile, len(catalog.table), device)), 3
    side = 32 if profile.bilevel else 48 if device.type == "cpu" else 96
    side = min(side, round(math.sqrt(profile.width * profile.height)))
    return _fill(settings, size=_size_like(profile, side, step=16)), 1 if profile.grey else 3


def choose_stages(settings: Settings, network: Embedder, images: int, trainable: int, device: torch.device) -> Settings:
    """A pretrained backbone trains in stages. A user's function may be untrained, so it does only if they say so."""
    architecture = network.architecture
    given = [name for name in ("freeze", "head_epochs") if getattr(settings, name) is not None]
    if given and architecture.source == "builtin":
        raise InputError(f"--{given[0].replace('_', '-')} is for a pretrained backbone, and this run's is builtin.")
    _check_preview(settings, architecture)
    if not (architecture.is_pretrained or given):
        return settings
    settings = _fill(settings, **plan_stages(settings, network, images, trainable, device))
    # Memory grows with the pixels and the blocks that train. This keeps the default backbones' within about 4 GB.
    tuned_share = 1 - frozen_blocks(settings, network.backbone) / len(backbone_blocks(network.backbone))
    width = 2 if settings.backbone == LARGE_BACKBONE else 1
    load = architecture.width * architecture.height * architecture.turns * width * tuned_share
    return _fill(settings, batch_size=64 if load <= 180**2 else 32 if load <= 256**2 else 16)


def _check_preview(settings: Settings, architecture: Architecture) -> None:
    if not settings.has_preview:
        return
    if settings.init or not architecture.parts:
        raise InputError("--preview-size is for one of timm's vision transformers, and without --init.")
    if math.prod(parse_size(str(settings.preview_size))) >= architecture.width * architecture.height:
        raise InputError(f"--preview-size {settings.preview_size} must be smaller than --size ({settings.size}).")


def fine_tuning_lr(transformer: bool) -> float:
    """The higher rate undoes a transformer's pretraining."""
    return 3e-5 if transformer else 5e-4


def choose_training(settings: Settings, trainable: int, device: torch.device, *, transformer: bool = False) -> Settings:
    recipe = RECIPES[settings.recipe]
    check_image_limit(settings, trainable)
    builtin = settings.backbone == BUILTIN_BACKBONE
    return _fill(
        settings,
        epochs=_epochs_for(settings, trainable, device),
        batch_size=128 if builtin and trainable >= 1000 else 64,
        # Large sets take more steps, and at the full rate those stop gaining until the rate falls.
        lr=round(0.04 * min(1, math.sqrt(5000 / trainable)), 4) if builtin else fine_tuning_lr(transformer),
        hardness=recipe.hardness,
        solver=recipe.solver,
        refresh_every=recipe.refresh_every,
    )


def _epochs_for(settings: Settings, images: int, device: torch.device) -> int:
    """Small sets get more, though not in proportion, as they are learned by heart sooner."""
    scale: float = (1850 if settings.backbone == BUILTIN_BACKBONE else 300) * (1 if device.type == "cpu" else 3)
    scale *= settings.minutes / 5 if settings.minutes else 1  # a first guess, until epochs have been timed
    return min(max(round(scale / math.sqrt(images)), 6), 60)


def _photo_size(settings: Settings, profile: ImageProfile, images: int, device: torch.device) -> str:
    name = str(settings.backbone)
    if names_a_function(name):
        return _size_like(profile, 96 if device.type == "cpu" else 224, step=32)
    # Enlarging adds no detail, but gives a transformer finer patches.
    side = min(affordable_side(settings, images, device), 2 * math.sqrt(profile.width * profile.height))
    return _size_like(profile, side, PATCH_SIDE) if "dinov2" in name else _size_like(profile, min(side, 224), step=32)


def _size_like(profile: ImageProfile, side: float, step: int) -> str:
    """About side x side pixels, in the images' own proportions."""
    stretch = math.sqrt(min(max(profile.width / profile.height, 1 / 4), 4))
    return "x".join(str(step * max(1, round(length / step))) for length in (side * stretch, side / stretch))


def _fill(settings: Settings, **choices: Any) -> Settings:
    return replace(settings, **{name: value for name, value in choices.items() if getattr(settings, name) is None})
