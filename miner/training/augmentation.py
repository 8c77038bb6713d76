"""Random changes of pose and colour, made for a whole batch on its device."""

import math

import torch
from torch.nn import functional

from miner.runs.settings import Settings


def augment(
    images: torch.Tensor, settings: Settings, strength: float = 1.0, posed_alike: torch.Tensor | None = None
) -> torch.Tensor:
    """(k, channels, height, width) in [0, 1], and the same out. `strength` scales all but the `flips`.

    The two images of each pair in `posed_alike`, (p, 2) positions, get the same change of pose.
    """
    images = _warp(images, settings, strength, posed_alike)
    return _recolour(images, strength * settings.colour) if settings.colour else images


def reorient(images: torch.Tensor, orientations: int) -> tuple[torch.Tensor, bool]:
    """The batch in one of the orientations, at random, and whether that leaves it upright.

    All its images change alike: a mirrored fluke may be another whale, but two mirrored flukes match if the two did.
    """
    way = int(torch.randint(orientations, ()))
    if flipped := [axis for axis, bit in ((3, 1), (2, 2)) if way & bit]:
        images = images.flip(flipped)
    turned = bool(way & 4) and images.shape[2] == images.shape[3]
    return images.transpose(2, 3) if turned else images, not (flipped or turned)


def _either_way(images: torch.Tensor, count: int) -> torch.Tensor:
    """`count` numbers in [-1, 1] for each image."""
    return torch.rand(count, len(images), device=images.device) * 2 - 1


def _warp(images: torch.Tensor, settings: Settings, strength: float, posed_alike: torch.Tensor | None) -> torch.Tensor:
    height, width = images.shape[2:]
    poses = strength * _either_way(images, 6)
    if posed_alike is not None:
        poses[:, posed_alike[:, 1]] = poses[:, posed_alike[:, 0]]
    turn, zoom_x, zoom_y, shear, shift_x, shift_y = poses[..., None, None]
    angle = turn * math.radians(settings.rotation)
    scale_x, scale_y = 1 + zoom_x * settings.zoom, 1 + zoom_y * settings.zoom
    if settings.flips:
        scale_x = torch.where(torch.rand_like(scale_x) < 0.5, -scale_x, scale_x)
    aspect = width / height  # the grid runs from -1 to 1 along both sides
    cos, sin = angle.cos(), angle.sin()
    # Broadcasting is several times faster on a CPU than affine_grid's matrix product.
    x, y = ((2 * torch.arange(side, device=images.device) + 1) / side - 1 for side in (width, height))
    y = y[:, None]
    from_x = scale_x * cos * x + (scale_x * (shear * settings.zoom - sin) / aspect * y + 2 * settings.shift * shift_x)
    from_y = scale_y * sin * aspect * x + (scale_y * cos * y + 2 * settings.shift * shift_y)
    # Clamping repeats the border as padding_mode="border" would, which MPS lacks.
    grid = [from_x.clamp_(1 / width - 1, 1 - 1 / width), from_y.clamp_(1 / height - 1, 1 - 1 / height)]
    return functional.grid_sample(images, torch.stack(grid, dim=-1), align_corners=False)


def _recolour(images: torch.Tensor, strength: float) -> torch.Tensor:
    brightness, contrast, saturation = (1 + strength * _either_way(images, 3))[..., None, None, None]
    if images.shape[1] > 1:
        images = images.mean(dim=1, keepdim=True).lerp(images, saturation)
    images = images.mean(dim=(1, 2, 3), keepdim=True).lerp(images, contrast)
    return images.mul_(brightness).clamp_(0, 1)
