"""Puts look-alike identities next to each other, so that a picture of the costs shows their structure."""

import numpy as np

from miner.mining.arrays import run_starts
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_rows

_SMALLEST_SPLIT = 8


def look_alike_order(
    embeddings: np.ndarray, identities: np.ndarray, identity_order: np.ndarray, check_cancel: CancelCheck
) -> np.ndarray:
    """`identity_order`, in which each identity is contiguous, with whole identities moved."""
    starts = run_starts(identities[identity_order])
    centres = unit_rows(np.add.reduceat(unit_rows(embeddings[identity_order]), starts))
    places = np.argsort(_split(centres, np.arange(len(centres)), check_cancel))
    return identity_order[np.argsort(np.repeat(places, np.diff(starts, append=len(identity_order))), kind="stable")]


def _split(centres: np.ndarray, members: np.ndarray, check_cancel: CancelCheck) -> np.ndarray:
    """Sorts `members` along their main axis, and then each side of the middle likewise."""
    check_cancel()
    points = centres[members] - centres[members].mean(axis=0)
    along = points @ points[np.einsum("ij,ij->i", points, points).argmax()]
    for _ in range(3):  # Power iteration.
        along = points @ (along / (np.abs(along).max() or 1) @ points)
    members = members[np.argsort(along, kind="stable")]
    if len(members) <= _SMALLEST_SPLIT:
        return members
    cut = np.clip((along < 0).sum(), len(members) // 4, len(members) * 3 // 4)
    return np.concatenate([_split(centres, side, check_cancel) for side in (members[:cut], members[cut:])])
