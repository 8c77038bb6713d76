"""Picks the best cells of each row of a block, without sorting the row.

A cell's value is its cost plus its column's offset. One vectorised pass keeps the least value of each bucket of
DEPTH cells; those minima give a limit, and only the few buckets below the limit are opened.
"""

from dataclasses import dataclass

import numpy as np
from numpy import int64, uint64

from miner.errors import InputError
from miner.mining.compiled.kernel import helper, kernel, read_only
from miner.mining.hardness import noise_level

# A tile of the row is DEPTH runs of LANES cells, and a bucket is one lane of a tile.
LANES, DEPTH = 64, 16
TILE = LANES * DEPTH
SAMPLED_CELLS = 8
_BUCKET_STRIDE = 1_000_003  # A prime above any number of buckets, so that a walk by it meets them all.

hash_pair = helper(noise_level)


@dataclass(frozen=True)
class Shortlists:
    """For each scanned line, some of its cells, and a limit that no other cell's value is below.

    Beside its best cells a line has a few sampled cells of all ranks. Where the best cells alone hold no good
    assignment, these stop prices from rising too far.
    """

    lines: np.ndarray  # (r,) int64
    cells: np.ndarray  # (r, width) int32 positions along the line, padded with -1.
    costs: np.ndarray  # (r, width) float64
    limits: np.ndarray  # (r,) float64

    @staticmethod
    def blank(lines: np.ndarray, count: int) -> "Shortlists":
        shape = (len(lines), 2 * count + SAMPLED_CELLS)
        return Shortlists(lines, np.full(shape, -1, np.int32), np.zeros(shape), np.empty(len(lines)))

    def __getitem__(self, part: slice) -> "Shortlists":
        return Shortlists(self.lines[part], self.cells[part], self.costs[part], self.limits[part])


def fill(
    out: Shortlists, block: np.ndarray, rows: np.ndarray, offsets: np.ndarray, tie_width: float, seed: int
) -> None:
    """Fills `out` from these rows of `block`. Values within `tie_width` of a limit count as tied with it."""
    length = max(len(offsets) + TILE, out.cells.shape[1])
    seeds = out.lines + seed
    scratch = (*np.empty((2, length)), *np.empty((2, length), np.int64))
    if not _fill(read_only(block), rows, seeds, offsets, float(tie_width), *scratch, out.cells, out.costs, out.limits):
        raise InputError("cost holds NaN or minus infinity")


@helper
def _select(values: np.ndarray, size: int, rank: int) -> float:
    """The `rank`-th least of `values[:size]`, counting from 0. Reorders them."""
    low, high = int64(0), size - 1
    while low < high:
        pivot, left, right = values[uint64(rank)], low, high
        while left <= right:
            while values[uint64(left)] < pivot:
                left += 1
            while values[uint64(right)] > pivot:
                right -= 1
            if left <= right:
                values[uint64(left)], values[uint64(right)] = values[uint64(right)], values[uint64(left)]
                left, right = left + 1, right - 1
        if right < rank:
            low = left
        if rank < left:
            high = right
    return values[rank]


@helper
def _bucket_minima(costs: np.ndarray, offsets: np.ndarray, minima: np.ndarray) -> bool:
    """Writes each bucket's least value, and returns whether every cost is valid."""
    whole, invalid = uint64(len(offsets) // TILE), False
    for tile in range(whole):
        for lane in range(uint64(LANES)):
            least = np.inf
            for level in range(DEPTH):
                j = tile * uint64(TILE) + lane + uint64(level * LANES)
                invalid |= not costs[j] > -np.inf
                value = costs[j] + offsets[j]
                least = value if value < least else least
            minima[tile * uint64(LANES) + lane] = least
    for lane in range(uint64(LANES)):
        least, j = np.inf, whole * uint64(TILE) + lane
        while j < uint64(len(offsets)):
            invalid |= not costs[j] > -np.inf
            value = costs[j] + offsets[j]
            least = value if value < least else least
            j += uint64(LANES)
        minima[whole * uint64(LANES) + lane] = least
    return not invalid


@kernel
def _fill(
    block: np.ndarray,
    rows: np.ndarray,
    seeds: np.ndarray,
    offsets: np.ndarray,
    tie_width: float,
    minima: np.ndarray,
    values: np.ndarray,
    found: np.ndarray,
    opened: np.ndarray,
    out_cells: np.ndarray,
    out_costs: np.ndarray,
    out_limits: np.ndarray,
) -> bool:
    size, room = len(offsets), out_cells.shape[1] - SAMPLED_CELLS
    count, buckets = room // 2, (size // TILE + 1) * LANES
    for r in range(len(rows)):
        costs = block[rows[r]]
        if not _bucket_minima(costs, offsets, minima):
            return False

        # The median of `room` groups' minima has at least `count` cells at or below it, and seldom many more.
        for group in range(room):
            least, b = np.inf, group
            while b < buckets:
                least = minima[uint64(b)] if minima[uint64(b)] < least else least
                b += room
            values[group] = least
        tie = _select(values, room, count)

        open_count = taken = kept = int64(0)
        for b in range(buckets):
            opened[uint64(open_count)] = b
            open_count += minima[b] < tie - tie_width
        for h in range(open_count):
            j = opened[h] // LANES * TILE + opened[h] % LANES
            for _ in range(DEPTH):
                if j < size:
                    found[uint64(taken)], values[uint64(taken)] = j, costs[uint64(j)] + offsets[uint64(j)]
                    taken += values[uint64(taken)] < tie - tie_width
                j += LANES
        if taken > room:
            tie = _select(values, taken, room)
        out_limits[r] = limit = tie - tie_width
        for k in range(taken):
            out_cells[r, kept] = found[k]
            kept += costs[found[k]] + offsets[found[k]] < limit

        # Each row picks among ties at random: if all took the first few, they would want the same columns.
        draw = hash_pair(seeds[r], size)
        b, stride = draw % buckets, _BUCKET_STRIDE % buckets
        for _ in range(buckets if tie < np.inf else 0):
            if kept >= count:
                break
            b += stride - buckets if b + stride >= buckets else stride
            if minima[b] <= tie + tie_width:
                draw = hash_pair(draw, seeds[r])
                for level in range(DEPTH):
                    j = b // LANES * TILE + (draw + level) % DEPTH * LANES + b % LANES
                    if j < size and limit <= costs[j] + offsets[j] <= tie + tie_width:
                        out_cells[r, kept] = j
                        kept += 1
                        break

        # The sampled cells: each new minimum of a random walk along the row. Their ranks are even on a log scale.
        least, j, stride, last = np.inf, draw % size, hash_pair(draw, seeds[r]) % size, kept + SAMPLED_CELLS
        for _ in range(size // room + 1):
            j += stride - size if j + stride >= size else stride
            value = costs[uint64(j)] + offsets[uint64(j)]
            if value < least and value >= limit and kept < last:
                least, out_cells[r, kept] = value, j
                kept += 1

        for k in range(kept):
            out_costs[r, k] = costs[out_cells[r, k]]
        if kept < out_cells.shape[1]:
            out_cells[r, kept] = -1
    return True
