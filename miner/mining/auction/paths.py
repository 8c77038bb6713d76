"""Shortest augmenting paths: they place the last rows exactly, where bidding would be slow."""

import numpy as np
from numpy import int64, uint64

from miner.mining.auction.feasibility import owners_of
from miner.mining.auction.graph import Graph, prefetch_row
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import helper, kernel

_ROWS_AT_ONCE = 50_000


def augment(graph: Graph, prices: np.ndarray, assigned: np.ndarray, check_cancel: CancelCheck) -> None:
    """Gives every free row a column, leaving no row further from its best value. The graph must be feasible."""
    size = len(prices)
    owners, queue = owners_of(assigned), np.flatnonzero(assigned < 0)
    scratch = (np.full(size, np.inf), *np.empty((4, size), np.int64))
    free = len(queue)
    while free:
        check_cancel()
        free = _augment(graph, prices, assigned, owners, queue, free, *scratch)


@helper
def _sift(heap: np.ndarray, places: np.ndarray, distances: np.ndarray, size: int, column: int, place: int) -> None:
    """Puts `column` in the binary heap, starting from the vacant `place`."""
    distance = distances[column]
    while place > 0 and distances[heap[(place - 1) >> 1]] > distance:
        heap[place] = heap[(place - 1) >> 1]
        places[heap[place]], place = place, (place - 1) >> 1
    while 2 * place + 1 < size:
        left, right = 2 * place + 1, min(2 * place + 2, size - 1)
        child = right if distances[heap[right]] < distances[heap[left]] else left
        if distances[heap[child]] >= distance:
            break
        heap[place] = heap[child]
        places[heap[place]], place = place, child
    heap[place], places[column] = column, place


@kernel
def _augment(
    graph: Graph,
    prices: np.ndarray,
    assigned: np.ndarray,
    owners: np.ndarray,
    queue: np.ndarray,
    free: int,
    distances: np.ndarray,
    parents: np.ndarray,
    heap: np.ndarray,
    places: np.ndarray,
    visited: np.ndarray,
) -> int:
    starts, columns, costs = graph
    work = int64(0)
    while free > 0 and work < _ROWS_AT_ONCE:
        free -= 1
        i, base = queue[free], np.inf
        for e in range(uint64(starts[i]), uint64(starts[i + 1])):
            base = min(base, costs[e] + prices[columns[e]])

        # Dijkstra, from row i to the nearest free column, which is `goal` at distance `reach`.
        reach, goal, distance = np.inf, int64(-1), 0.0
        size = settled = int64(0)
        while True:
            for e in range(uint64(starts[i]), uint64(starts[i + 1])):
                j = columns[e]
                through = costs[e] + prices[j] - base
                through = through if through > distance else distance
                if (through < reach) & (through < distances[j]):
                    parents[j] = i
                    if owners[j] < 0:
                        reach, goal = through, int64(j)
                    else:
                        place = size if distances[j] == np.inf else places[j]
                        size += place == size
                        distances[j] = through
                        _sift(heap, places, distances, size, int64(j), place)
            if size == 0 or distances[heap[0]] >= reach:
                break
            visited[settled] = nearest = heap[0]
            settled, size = settled + 1, size - 1
            _sift(heap, places, distances, size, heap[size], int64(0))
            prefetch_row(graph, owners[heap[0]])  # Most likely the next after this one.
            i, distance = owners[nearest], distances[nearest]
            own = starts[i]
            while columns[uint64(own)] != nearest:
                own += 1
            base = costs[own] + prices[nearest] - distance

        for k in range(settled):
            prices[visited[k]] += reach - distances[visited[k]]
            distances[visited[k]] = np.inf
        for k in range(size):
            distances[heap[k]] = np.inf
        while goal >= 0:
            owners[goal] = i = parents[goal]
            assigned[i], goal = goal, assigned[i]
        work += settled + 1
    return free
