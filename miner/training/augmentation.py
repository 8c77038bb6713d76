"""Random changes of pose and colour, made for a whole batch on its device."""

import math

import torch
from torch.nn import functional

from miner.runs.settings import Settings


def augment(images: torch.Tensor, settings: Settings) -> torch.Tensor:
    """(k, channels, height, width) in [0, 1], and the same out."""
    images = _reorient(_warp(images, settings), settings.orientations or 1)
    return _recolour(images, settings.colour) if settings.colour else images


def _either_way(images: torch.Tensor, count: int) -> torch.Tensor:
    """`count` numbers in [-1, 1] for each image."""
    return torch.rand(count, len(images), device=images.device) * 2 - 1


def _reorient(images: torch.Tensor, orientations: int) -> torch.Tensor:
    """The whole batch alike: a mirrored fluke may be another whale, but two mirrored flukes match if the two did."""
    way = int(torch.randint(orientations, ()))
    if flipped := [axis for axis, bit in ((3, 1), (2, 2)) if way & bit]:
        images = images.flip(flipped)
    return images.transpose(2, 3) if way & 4 and images.shape[2] == images.shape[3] else images


def _warp(images: torch.Tensor, settings: Settings) -> torch.Tensor:
    turn, zoom_x, zoom_y, shear, shift_x, shift_y, side = _either_way(images, 7)
    angle = turn * math.radians(settings.rotation)
    scale_x, scale_y = 1 + zoom_x * settings.zoom, 1 + zoom_y * settings.zoom
    if settings.flips:
        scale_x = torch.where(side < 0, -scale_x, scale_x)
    aspect = images.shape[3] / images.shape[2]  # the grid runs from -1 to 1 along both sides
    cos, sin = angle.cos(), angle.sin()
    rows = [
        (scale_x * cos, scale_x * (shear * settings.zoom - sin) / aspect, 2 * settings.shift * shift_x),
        (scale_y * sin * aspect, scale_y * cos, 2 * settings.shift * shift_y),
    ]
    transform = torch.stack([torch.stack(row, dim=1) for row in rows], dim=1)
    grid = functional.affine_grid(transform, list(images.shape), align_corners=False)
    # Clamping repeats the border as padding_mode="border" would, which MPS lacks.
    grid[..., 0].clamp_(1 / images.shape[3] - 1, 1 - 1 / images.shape[3])
    grid[..., 1].clamp_(1 / images.shape[2] - 1, 1 - 1 / images.shape[2])
    return functional.grid_sample(images, grid, align_corners=False)


def _recolour(images: torch.Tensor, strength: float) -> torch.Tensor:
    brightness, contrast, saturation = (1 + strength * _either_way(images, 3))[..., None, None, None]
    if images.shape[1] > 1:
        images = images.mean(dim=1, keepdim=True).lerp(images, saturation)
    images = images.mean(dim=(1, 2, 3), keepdim=True).lerp(images, contrast)
    return images.mul_(brightness).clamp_(0, 1)
