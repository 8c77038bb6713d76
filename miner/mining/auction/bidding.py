"""The auction proper: free rows take their best column and raise its price."""

import numpy as np
from numpy import uint64

from miner.mining.auction.feasibility import owners_of
from miner.mining.auction.graph import Graph
from miner.mining.auction.kernel import kernel
from miner.mining.cancelling import CancelCheck

_BIDS_AT_ONCE = 200_000
_LARGEST_RAISE = 1000  # In steps. A row whose only other cells are stand-ins for infinity must not bid that much.


def bid(
    graph: Graph, prices: np.ndarray, choices: np.ndarray, step: float, spare: int, bids: int, checkpoint: CancelCheck
) -> bool:
    """Bids until only `spare` rows are free, or returns False when about `bids` bids did not get there.

    Each bidder ends within `step` of its best value.
    """
    owners, queue = owners_of(choices), np.flatnonzero(choices < 0)
    free = len(queue)
    while free > spare and bids > 0:
        checkpoint()
        free = _bid(graph, prices, choices, owners, queue, free, step, spare, min(bids, _BIDS_AT_ONCE))
        bids -= _BIDS_AT_ONCE
    return free <= spare


@kernel
def _bid(
    graph: Graph,
    prices: np.ndarray,
    choices: np.ndarray,
    owners: np.ndarray,
    queue: np.ndarray,
    free: int,
    step: float,
    spare: int,
    bids: int,
) -> int:
    starts, columns, costs = graph
    while free > spare and bids > 0:
        bidders, free = free, 0
        bids -= bidders
        for q in range(bidders):
            i = queue[q]
            best = second = np.inf
            j = columns[starts[i]]
            for e in range(uint64(starts[i]), uint64(starts[i + 1])):
                value = costs[e] + prices[columns[e]]
                runner_up = value if value > best else best
                second = runner_up if runner_up < second else second
                j = columns[e] if value < best else j
                best = value if value < best else best
            # Not the textbook margin plus step: most rows are left exactly content, and sit out later phases.
            prices[j] += min(max(second - best, step), _LARGEST_RAISE * step)
            outbid, owners[j], choices[i] = owners[j], i, j
            if outbid >= 0:
                choices[outbid], queue[free] = -1, outbid
                free += 1
    return free
