"""Whether the shortlisted cells hold any full assignment: on a graph with none, an auction never ends."""

import numpy as np
from numpy import int64

from miner.mining.auction.graph import Graph
from miner.mining.auction.kernel import kernel
from miner.mining.cancelling import Checkpoint


def bottleneck(graph: Graph, choices: np.ndarray, checkpoint: Checkpoint) -> tuple[np.ndarray, np.ndarray] | None:
    """Grows the matching `choices` as far as it goes.

    Unless it is then full, returns some rows, and a mask of the fewer columns that are all they can reach.
    """
    size = len(choices)
    owners = owners_of(choices)
    while len(free := np.flatnonzero(choices < 0)):
        checkpoint()
        parents, queue = np.full(size, -1), np.resize(free, size)
        reached = _grow(graph.starts, graph.columns, choices, owners, parents, np.arange(size), queue, len(free))
        if (choices[free] < 0).all():
            return np.sort(queue[:reached]), parents >= 0
    return None


def owners_of(choices: np.ndarray) -> np.ndarray:
    """Each column's row, or -1, given each row's column, or -1."""
    owners = np.full(len(choices) + 1, -1)
    owners[choices] = np.arange(len(choices))
    return owners[:-1]


@kernel
def _grow(
    starts: np.ndarray,
    columns: np.ndarray,
    choices: np.ndarray,
    owners: np.ndarray,
    parents: np.ndarray,
    roots: np.ndarray,
    queue: np.ndarray,
    queued: int,
) -> int:
    """A breadth-first search from every free row at once. Each tree stops at its first free column and takes it."""
    head = int64(0)
    while head < queued:
        i = queue[head]
        head += 1
        for e in range(starts[i], starts[i + 1]):
            if choices[roots[i]] >= 0:
                break
            j = int64(columns[e])
            if owners[j] < 0:
                parents[j] = i
                while j >= 0:
                    owners[j] = row = parents[j]
                    choices[row], j = j, choices[row]
        if choices[roots[i]] < 0:
            for e in range(starts[i], starts[i + 1]):
                j = int64(columns[e])
                if parents[j] < 0:
                    parents[j], roots[owners[j]], queue[queued] = i, roots[i], owners[j]
                    queued += 1
    return queued
