"""Bidding: free rows take their best column and raise its price."""

import numpy as np
from numpy import uint64

from miner.mining.auction.feasibility import owners_of
from miner.mining.auction.graph import Graph, prefetch_row
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import kernel
from miner.mining.compiled.vectors import prefetch

_BIDS_AT_ONCE = 200_000
_LARGEST_RAISE = 1000  # In steps. A row whose only other cells are stand-ins for infinity must not bid that much.


def bid(
    graph: Graph,
    prices: np.ndarray,
    assigned: np.ndarray,
    step: float,
    left_free: int,
    bids: int,
    check_cancel: CancelCheck,
) -> bool:
    """Bids until only `left_free` rows are free, or returns False when about `bids` bids did not get there.

    Each bidder ends within `step` of its best value.
    """
    owners, queue = owners_of(assigned), np.flatnonzero(assigned < 0)
    free = len(queue)
    while free > left_free and bids > 0:
        check_cancel()
        free = _bid(graph, prices, assigned, owners, queue, free, step, left_free, min(bids, _BIDS_AT_ONCE))
        bids -= _BIDS_AT_ONCE
    return free <= left_free


@kernel
def _bid(
    graph: Graph,
    prices: np.ndarray,
    assigned: np.ndarray,
    owners: np.ndarray,
    queue: np.ndarray,
    free: int,
    step: float,
    left_free: int,
    bids: int,
) -> int:
    starts, columns, costs = graph
    while free > left_free and bids > 0:
        bidders, free = free, 0
        bids -= bidders
        for q in range(bidders):
            i = queue[q]
            prefetch(starts, queue[min(q + 6, bidders - 1)])
            prefetch_row(graph, queue[min(q + 3, bidders - 1)])
            best = second = np.inf
            j = columns[starts[i]]
            for e in range(uint64(starts[i]), uint64(starts[i + 1])):
                value = costs[e] + prices[columns[e]]
                runner_up = value if value > best else best
                second = runner_up if runner_up < second else second
                j = columns[e] if value < best else j
                best = value if value < best else best
            # Not the textbook margin plus step: most rows are left with no slack, so later phases skip them.
            prices[j] += min(max(second - best, step), _LARGEST_RAISE * step)
            outbid, owners[j], assigned[i] = owners[j], i, j
            if outbid >= 0:
                assigned[outbid], queue[free] = -1, outbid
                free += 1
    return free
