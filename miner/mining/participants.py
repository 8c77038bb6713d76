"""Which images take part in an epoch, and which of them may not be a different pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import run_starts
from miner.mining.labels import UNKNOWN


@dataclass(frozen=True)
class Exclusions:
    """Two images that share a class or a group are never a different pair. Both are (m,) int32 codes.

    A class is an identity, or a whole group where no identity is split between groups.
    """

    classes: np.ndarray
    groups: np.ndarray

    def take(self, positions: np.ndarray) -> Exclusions:
        return Exclusions(self.classes[positions], self.groups[positions])

    def forbids(self, a: Any, b: Any) -> np.ndarray:
        """Whether a[k] and b[k] may not be paired; the two broadcast."""
        return (self.classes[a] == self.classes[b]) | (self.groups[a] == self.groups[b])

    def tightened(self) -> Exclusions:
        """The same assignments with fewer allowed cells: if one class holds half of the images, every pair has one."""
        counts = np.bincount(self.classes)
        if 2 * counts.max() < len(self.classes):
            return self
        return Exclusions((self.classes == counts.argmax()).astype(np.int32), self.groups)


class TrainableImages:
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
        self.exclusions = Exclusions(groups if nested else identities, groups)
        if len(np.unique(groups[self.participants])) < 2:
            raise InputError("groups puts every trainable image in one group, so there is no different pair")

    def choose_for_epoch(self, waited: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """This epoch's images. No class or group may hold over half, so those that `waited` longest are kept."""
        active = self.participants
        while len(majority := self._majority(active)):
            others = np.setdiff1d(active, majority, assume_unique=True)
            queue = majority[np.lexsort((rng.random(len(majority)), -waited[majority]))]
            active = np.union1d(others, self._head_of(queue, len(others)))
            active = active[np.bincount(self.match_sets[active])[self.match_sets[active]] > 1]
            if len(active) == 0:
                raise InputError("groups overlap the identities so much that no set of images can be paired")
        return active

    def _majority(self, active: np.ndarray) -> np.ndarray:
        for codes in (self.exclusions.classes[active], self.exclusions.groups[active]):
            counts = np.bincount(codes)
            if 2 * counts.max() > len(active):
                return active[codes == counts.argmax()]
        return active[:0]

    def _head_of(self, queue: np.ndarray, places: int) -> np.ndarray:
        """The first `places` of the queue. A match set's second image moves up to its first, which needs a match."""
        by_set = np.argsort(self.match_sets[queue], kind="stable")
        starts = run_starts(self.match_sets[queue[by_set]])
        firsts = starts[np.diff(starts, append=len(queue)) > 1]
        turns = np.arange(len(queue))
        turns[by_set[firsts + 1]] = turns[by_set[firsts]]
        return queue[np.argsort(turns, kind="stable")[:places]]


def _combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One dense code for each distinct pair of codes."""
    return np.unique((first.astype(np.int64) << 32) + second, return_inverse=True)[1]
