"""Identities, views and groups as integer codes."""

from typing import Any, NamedTuple

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import is_tensor

UNKNOWN = -1


class Encoded(NamedTuple):
    codes: np.ndarray  # int32, in order of first appearance.
    names: list[Any]  # By code. The last, for UNKNOWN, is None.


def encode(values: Any, name: str, *, length: int | None = None, unknown: Any = None) -> Encoded:
    """Hashable values as codes. None, NaN, masked values and `unknown` become UNKNOWN."""
    if isinstance(values, str | bytes) or not hasattr(values, "__iter__") or getattr(values, "ndim", 1) != 1:
        raise InputError(f"{name} must be a flat sequence with one value for each image")
    codes: dict[Any, int] = {}
    unknown = _plain(unknown)
    try:
        plain = [_plain(value) for value in (values.tolist() if hasattr(values, "tolist") else values)]
        encoded = [UNKNOWN if _is_missing(v) or v == unknown else codes.setdefault(v, len(codes)) for v in plain]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be hashable: {error}") from error
    if length is not None and len(encoded) != length:
        raise InputError(f"{name} must have one value for each of the {length} images, not {len(encoded)}")
    return Encoded(np.array(encoded, dtype=np.int32), [*codes, None])


def _plain(value: Any) -> Any:
    return value.tolist() if is_tensor(value) else value  # Tensors hash by address.


def _is_missing(value: Any) -> bool:
    try:
        return value is None or value is np.ma.masked or bool(value != value)
    except TypeError:  # pandas.NA refuses to be a bool.
        return True
