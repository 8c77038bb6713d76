"""Who takes part: identities, views and groups as integer codes, and the rotation of a dominant identity."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import is_tensor, run_starts

UNKNOWN = -1


class Encoded(NamedTuple):
    codes: np.ndarray  # int32, in order of first appearance.
    names: list[Any]  # By code. The last, for UNKNOWN, is None.


def encode(values: Any, name: str, *, length: int | None = None, unknown: Any = None) -> Encoded:
    """Hashable values as codes. None, NaN and `unknown` become UNKNOWN."""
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
        return value is None or bool(value != value)
    except TypeError:  # pandas.NA refuses to be a bool.
        return True


@dataclass(frozen=True)
class Kinship:
    """Two images that share a family or a group are never a different pair. Both are (m,) int32 codes."""

    families: np.ndarray
    groups: np.ndarray

    def take(self, positions: np.ndarray) -> "Kinship":
        return Kinship(self.families[positions], self.groups[positions])

    def related(self, a: Any, b: Any) -> np.ndarray:
        """Whether a[k] and b[k] may not be paired; the two broadcast."""
        return (self.families[a] == self.families[b]) | (self.groups[a] == self.groups[b])

    def tightened(self) -> "Kinship":
        """The same assignments with fewer cells: a family that holds half of the images needs all the others."""
        counts = np.bincount(self.families)
        if 2 * counts.max() < len(self.families):
            return self
        return Kinship((self.families == counts.argmax()).astype(np.int32), self.groups)


class Roster:
    """The images that can train under one version of the labels. Arrays have one entry for each label."""

    def __init__(self, identities: np.ndarray, views: np.ndarray, groups: np.ndarray) -> None:
        self.identities, self.views, self.groups = identities, views, groups
        # Matching pairs stay within a match set: one view of one identity.
        self.match_sets = _combine(identities, views)
        alone = np.bincount(self.match_sets)[self.match_sets] < 2
        self.participants = np.flatnonzero((identities != UNKNOWN) & ~alone)
        self.participants.flags.writeable = False
        trainable = len(np.unique(identities[self.participants]))
        if trainable < 2:
            raise InputError(
                f"labels must hold at least two identities with two or more images (of one view), not {trainable}"
            )
        # An image with no group is in one with the rest of its identity, which forbids nothing new.
        groups = np.where(groups == UNKNOWN, groups.max() + 2 + identities, groups)
        nested = len(np.unique(_combine(identities, groups)[self.participants])) == trainable
        self.kinship = Kinship(groups if nested else identities, groups)
        if len(np.unique(groups[self.participants])) < 2:
            raise InputError("groups puts every trainable image in one group, so there is no different pair")

    def line_up(self, waited: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """This epoch's participants: no family or group may hold over half. Who has `waited` longest goes first."""
        playing = self.participants
        while len(crowd := self._majority(playing)):
            others = np.setdiff1d(playing, crowd, assume_unique=True)
            queue = crowd[np.lexsort((rng.random(len(crowd)), -waited[crowd]))]
            playing = np.union1d(others, self._admit(queue, len(others)))
            playing = playing[np.bincount(self.match_sets[playing])[self.match_sets[playing]] > 1]
            if len(playing) == 0:
                raise InputError("groups overlap the identities so much that no set of images can be paired")
        return playing

    def _majority(self, playing: np.ndarray) -> np.ndarray:
        for codes in (self.kinship.families[playing], self.kinship.groups[playing]):
            counts = np.bincount(codes)
            if 2 * counts.max() > len(playing):
                return playing[codes == counts.argmax()]
        return playing[:0]

    def _admit(self, queue: np.ndarray, places: int) -> np.ndarray:
        """The head of the queue, where the first of each match set brings the second along."""
        by_set = np.argsort(self.match_sets[queue], kind="stable")
        starts = run_starts(self.match_sets[queue[by_set]])
        firsts = starts[np.diff(starts, append=len(queue)) > 1]
        turns = np.arange(len(queue))
        turns[by_set[firsts + 1]] = turns[by_set[firsts]]
        return queue[np.argsort(turns, kind="stable")[:places]]


def _combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One dense code for each distinct pair of codes."""
    return np.unique((first.astype(np.int64) << 32) + second, return_inverse=True)[1]
