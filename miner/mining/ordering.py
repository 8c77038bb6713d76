"""Puts look-alike identities next to each other, so that a picture of the costs shows their structure."""

import numpy as np

from miner.mining.arrays import run_starts
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_rows

_SMALLEST_SPLIT, _MOST_SPLITS = 8, 256  # A finer order would not show in a picture.


def look_alike_order(
    units: np.ndarray, identities: np.ndarray, identity_order: np.ndarray, check_cancel: CancelCheck
) -> np.ndarray:
    """`identity_order`, in which each identity is contiguous, with whole identities moved."""
    from scipy.sparse import csr_array

    starts = run_starts(identities[identity_order])
    members = csr_array((np.ones(len(units), np.float32), identity_order, np.r_[starts, len(units)]))
    centres = unit_rows(members @ units)
    places = np.argsort(_split(centres, np.arange(len(centres)), check_cancel))
    return identity_order[np.argsort(np.repeat(places, np.diff(starts, append=len(identity_order))), kind="stable")]


def _split(centres: np.ndarray, members: np.ndarray, check_cancel: CancelCheck) -> np.ndarray:
    """Sorts `members` along their main axis, and then each side of the middle likewise."""
    check_cancel()
    points = centres[members]
    points -= points.mean(axis=0)
    along = points @ points[np.einsum("ij,ij->i", points, points).argmax()]
    for _ in range(3):  # Power iteration.
        along = points @ (along / (np.abs(along).max() or 1) @ points)
    members = members[np.argsort(along, kind="stable")]
    if len(members) <= max(_SMALLEST_SPLIT, len(centres) // _MOST_SPLITS):
        return members
    cut = np.clip((along < 0).sum(), len(members) // 4, len(members) * 3 // 4)
    return np.concatenate([_split(centres, side, check_cancel) for side in (members[:cut], members[cut:])])
