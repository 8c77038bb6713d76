"""Picks the best cells of each row of a block, without sorting the row.

A cell's value is its cost plus its column's offset. One vectorised pass keeps the least value of each bucket of
DEPTH cells; those minima give a limit, and only the few buckets below the limit are opened.
"""

from dataclasses import dataclass

import numpy as np
from numpy import float32, int64, uint64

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
    def blank(lines: np.ndarray, count: int) -> Shortlists:
        shape = (len(lines), 2 * count + SAMPLED_CELLS)
        return Shortlists(lines, np.full(shape, -1, np.int32), np.zeros(shape), np.empty(len(lines)))

    def __getitem__(self, part: slice) -> Shortlists:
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
    low, high = int64(0), int64(size)
    while True:
        pivot = values[uint64(rank)]
        equal = _move_to_front(values, low, high, pivot, False)
        if rank < equal:
            high = equal
            continue
        low = _move_to_front(values, equal, high, pivot, True)
        if rank < low:
            return pivot


@helper
def _move_to_front(values: np.ndarray, low: int, high: int, pivot: float, or_equal: bool) -> int:
    """Puts the values below `pivot` first, and returns where they end. No branch depends on them."""
    end = low
    for k in range(uint64(low), uint64(high)):
        value = values[k]
        values[k], values[uint64(end)] = values[uint64(end)], value
        end += (value < pivot) | (or_equal & (value == pivot))
    return end


@helper
def _bucket_minima(costs: np.ndarray, offsets: np.ndarray, minima: np.ndarray) -> bool:
    """Writes each bucket's least value, and returns whether every cost is valid."""
    size, invalid = uint64(len(offsets)), False
    for b in range((size // uint64(TILE) + uint64(1)) * uint64(LANES)):
        minima[b] = np.inf
    for run in range(size // uint64(LANES)):  # In the order of memory, which the CPU reads three times as fast.
        start, first = run * uint64(LANES), run // uint64(DEPTH) * uint64(LANES)
        for lane in range(uint64(LANES)):
            invalid |= not costs[start + lane] > float32(-np.inf)
            value, least = costs[start + lane] + offsets[start + lane], minima[first + lane]
            minima[first + lane] = value if value < least else least
    for j in range(size - size % uint64(LANES), size):
        invalid |= not costs[j] > -np.inf
        bucket = j // uint64(TILE) * uint64(LANES) + j % uint64(LANES)
        minima[bucket] = min(minima[bucket], costs[j] + offsets[j])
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
        for group in range(uint64(room)):
            values[group] = np.inf
        for first in range(0, buckets, room):
            for group in range(uint64(min(room, buckets - first))):
                value, least = minima[uint64(first) + group], values[group]
                values[group] = value if value < least else least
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
