"""Small tools for arrays, and for whatever callers pass in their place: lists, or tensors on any device."""

import sys
from typing import Any

import numpy as np

from miner.errors import InputError


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")  # Whoever holds a tensor has imported torch already.
    return torch is not None and isinstance(value, torch.Tensor)


def as_real_array(value: Any, name: str, *, masked_as: float | None = None) -> np.ndarray:
    """`value` as an array of real numbers, sharing its memory where possible.

    The masked cells of a NumPy masked array become `masked_as`, and without that they are refused.
    """
    if is_tensor(value):
        value = value.detach().cpu()
        if value.is_floating_point() and value.element_size() < 4:
            value = value.float()  # NumPy has no bfloat16.
    try:
        array = np.ma.asarray(value) if _has_mask(value) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}") from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if not np.ma.is_masked(array):
        return np.asarray(array)
    mask = np.ma.getmaskarray(array)
    if masked_as is None:
        raise InputError(f"{name} has {mask.sum():,} masked values, first in row {np.atleast_1d(mask).nonzero()[0][0]}")
    return np.where(mask, masked_as, np.asarray(array))


def _has_mask(value: Any) -> bool:
    """`np.asarray` silently drops a mask, also those of the rows in a list."""
    return any(isinstance(part, np.ma.MaskedArray) for part in (value if isinstance(value, list | tuple) else [value]))


def run_starts(values: np.ndarray) -> np.ndarray:
    """The positions at which a new run of equal values begins."""
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])


def spread_evenly(size: int, count: int) -> np.ndarray:
    """At most `count` distinct positions, evenly spaced over `range(size)`."""
    count = min(size, count)
    return np.arange(count) * size // max(count, 1)


def slices(length: int, step: int) -> list[slice]:
    """`range(length)` in pieces of `step`, or of one if that is more."""
    step = max(step, 1)
    return [slice(start, start + step) for start in range(0, length, step)]
