"""What a pretrained backbone's run can afford: its input size, a preview, and how many blocks train for how long.

Times are estimated from operations, not measured, so that one machine makes the same plan however busy it is.
"""

import math
from dataclasses import replace
from typing import Any

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from miner.data.words import count_of
from miner.errors import InputError
from miner.model.blocks import backbone_blocks
from miner.model.capabilities import cpu_has_bfloat16
from miner.model.network import Embedder
from miner.model.parts import SAMPLE_IMAGES
from miner.runs.settings import Settings, parse_size

DEFAULT_MINUTES = 15
HEAD_EPOCHS = 20
PATCH_SIDE = 14
SMALL_BACKBONE, LARGE_BACKBONE = "vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m"
_OPERATIONS_A_PIXEL = {SMALL_BACKBONE: 2.2e5, LARGE_BACKBONE: 7.5e5}
# The larger backbone at this side beats the smaller at any side that takes as long.
_LEAST_SIDE_FOR_LARGE, _LARGEST_SIDE = 224, 336
_START_SECONDS = 50  # to decode, preview and train the head
_PREVIEW_SECONDS, _SMALLEST_PREVIEW = 10, 4 * PATCH_SIDE
_FEWEST_TUNING_EPOCHS, _MOST_TUNING_EPOCHS, _FEWEST_TUNED_BLOCKS = 3, 20, 2


def photo_backbone(settings: Settings, images: int, device: torch.device) -> str:
    large_side = affordable_side(replace(settings, backbone=LARGE_BACKBONE), images, device)
    needed = math.sqrt(math.prod(parse_size(settings.size))) if settings.size else _LEAST_SIDE_FOR_LARGE
    return LARGE_BACKBONE if large_side >= max(needed, _LEAST_SIDE_FOR_LARGE) else SMALL_BACKBONE


def affordable_side(settings: Settings, images: int, device: torch.device) -> float:
    """Of a square input. Unless `minutes` says otherwise, a good model should be there after five."""
    seconds, least = (0.7 * (60 * settings.minutes - _START_SECONDS), 70) if settings.minutes else (175, 140)
    each_pixel = _OPERATIONS_A_PIXEL.get(str(settings.backbone), _OPERATIONS_A_PIXEL[SMALL_BACKBONE])
    pixels = max(seconds, 0) * _operations_a_second(device) / (images * (settings.turns or 1) * each_pixel)
    return min(max(math.sqrt(pixels), least), _LARGEST_SIDE)


def plan_stages(
    settings: Settings, network: Embedder, images: int, trainable: int, device: torch.device
) -> dict[str, Any]:
    """`freeze`, `head_epochs`, `epochs` and `preview_size`, around those of them that the user gave."""
    blocks = len(backbone_blocks(network.backbone))
    forward = _forward_operations(network) / _operations_a_second(device)  # seconds an image
    left = _budget_seconds(settings) - _START_SECONDS - forward * (images + SAMPLE_IMAGES)

    def affordable_epochs(tuned: int) -> int:
        """An epoch shows each image twice, and embeds about all of them again to validate."""
        return int(left / (forward * (2 * trainable * (1 + 2.5 * tuned / blocks) + 1.3 * images)))

    if settings.freeze is not None:
        tuned = blocks - frozen_blocks(settings, network.backbone)
    elif device.type != "cpu":
        tuned = blocks
    else:
        counts = range(min(_FEWEST_TUNED_BLOCKS, blocks), blocks + 1)
        tuned = max((count for count in counts if affordable_epochs(count) >= _FEWEST_TUNING_EPOCHS), default=0)
    head_epochs = settings.head_epochs
    if head_epochs is None and tuned:
        head_epochs = 0 if settings.freeze else min(HEAD_EPOCHS, math.ceil((settings.epochs or 2 * HEAD_EPOCHS) / 2))
    tuning_epochs = min(max(affordable_epochs(tuned), _FEWEST_TUNING_EPOCHS), _MOST_TUNING_EPOCHS) if tuned else 0
    epochs = (HEAD_EPOCHS if head_epochs is None else head_epochs) + tuning_epochs
    epochs = epochs if settings.epochs is None else settings.epochs
    can_preview = network.architecture.parts and not settings.init and epochs
    return {
        "freeze": "all" if not tuned else "none" if tuned == blocks else str(blocks - tuned),
        "head_epochs": head_epochs,
        "epochs": epochs,
        "preview_size": _preview_size(network, forward * (images + SAMPLE_IMAGES)) if can_preview else "none",
    }


def frozen_blocks(settings: Settings, backbone: nn.Module) -> int:
    blocks = len(backbone_blocks(backbone))
    frozen = (
        blocks if settings.freeze == "all" else 0 if settings.freeze in (None, "none") else int(str(settings.freeze))
    )
    if frozen > blocks:
        raise InputError(f"--freeze {frozen} is too many: {settings.backbone} has {count_of(blocks, 'block')}.")
    return frozen


def _preview_size(network: Embedder, pass_seconds: float) -> str:
    if pass_seconds < 3 * _PREVIEW_SECONDS:
        return "none"
    shape = network.architecture
    shrink = max(math.sqrt(_PREVIEW_SECONDS / pass_seconds), _SMALLEST_PREVIEW / math.sqrt(shape.width * shape.height))
    sides = (PATCH_SIDE * max(2, round(shrink * side / PATCH_SIDE)) for side in (shape.width, shape.height))
    return "x".join(map(str, sides)) if shrink < 0.6 else "none"


def _budget_seconds(settings: Settings) -> float:
    return 60 * (settings.minutes or DEFAULT_MINUTES)


def _operations_a_second(device: torch.device) -> float:
    """The CPU's are measured, on DINOv2-S. The others are modest guesses."""
    if device.type != "cpu":
        return 1.5e12 if device.type == "mps" else 1e13
    return min(torch.get_num_threads(), 8) * (1e11 if cpu_has_bfloat16() else 6e10)


@torch.no_grad()
def _forward_operations(network: Embedder) -> float:
    shape = network.architecture
    with FlopCounterMode(display=False) as counter:
        network.eval().features(torch.zeros(1, shape.channels, shape.height, shape.width, device=network.mean.device))
    return max(counter.get_total_flops(), 1)
