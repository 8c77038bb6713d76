"""Finds nearly the best cells of each row, among the columns of the clusters that are nearest to it.

A cell's value is its rough cost, plus its noise, plus its column's offset. Rows are taken thousands at a time, and each
cluster is multiplied with all of them that chose it.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import float32, int32, uint64

from miner.mining.approximate.clusters import LARGEST_CLUSTER, Clusters
from miner.mining.arrays import slices
from miner.mining.auction.shortlist import hash_pair
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import helper, kernel, read_only
from miner.mining.compiled.product import blank_block, exact_costs, multiply
from miner.mining.compiled.threads import in_threads
from miner.mining.compiled.vectors import HEIGHT, WIDTH, below, lowest_bit
from miner.mining.hardness import NOISE_LEVELS
from miner.mining.problem import Overlay
from miner.mining.sources import EmbeddingCosts

WIDEST = 64_000  # Columns that a row is compared with, whatever n is. This is what keeps the time linear.
_WIDTHS = np.geomspace(1000, WIDEST, 16).astype(int).tolist()
_COMPARED_CELLS, _RANDOM_CELLS = 8, 2048
_ROWS_AT_ONCE = 4096
_LEAST_TIE_WIDTH, _NO_LIMIT = 1e-5, 1e30
_NEAR = 0.5  # Clusters within this share of a row's reach go first, so that few cells of the others are looked at.
_SLOTS = 63  # A kept cell's key is the bits of its value, with its place in the row's list in these, the lowest.


def cost_span(costs: EmbeddingCosts, overlay: Overlay, best: np.ndarray) -> float:
    """How far the `best` values of some rows are below that of a random allowed cell, on average."""
    rows, columns = np.random.default_rng(0).integers(len(costs), size=(2, _RANDOM_CELLS))
    values = (costs.pairs(rows, columns) + overlay.noise(rows, columns)).astype(float)
    values, best = values[~overlay.exclusions.forbids(rows, columns)], best[best < np.inf]
    return max(float(values.mean() - best.mean()) if len(values) and len(best) else 0.0, costs.resolution)


@dataclass(frozen=True)
class Search:
    """A row has cells only in the columns of its own part."""

    costs: EmbeddingCosts
    overlay: Overlay
    parts: np.ndarray
    clusters: Clusters
    check_cancel: CancelCheck

    @cached_property
    def rows(self) -> np.ndarray:
        """The images in the clusters, in the order that is fastest to search."""
        return self.clusters.members[self.clusters.members >= 0]

    def best_values(self, rows: np.ndarray, count: int, width: int, offsets: np.ndarray | None = None) -> np.ndarray:
        """The values of `best_cells`, sorted."""
        cells, costs = self.best_cells(rows, count, width, offsets)
        return np.sort(costs + self.overlay.noise(rows[:, None], cells) + (0 if offsets is None else offsets[cells]))

    def width_for(self, rows: np.ndarray, loss: float, offsets: np.ndarray | None = None) -> int:
        """The least width at which the best cells of these sample rows are within `loss` of the widest search's."""
        widest = self.best_values(rows, _COMPARED_CELLS, WIDEST, offsets)
        exists = widest < np.inf

        def suffices(width: int) -> bool:
            values = self.best_values(rows, _COMPARED_CELLS, width, offsets)
            return bool((values[exists] - widest[exists]).sum() <= loss * exists.sum())

        return _WIDTHS[bisect_left(_WIDTHS, True, hi=len(_WIDTHS) - 1, key=suffices)]

    def best_cells(
        self,
        rows: np.ndarray,
        count: int,
        width: int,
        offsets: np.ndarray | None = None,
        tie_width: float = 0.0,
        limits: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Up to `count` cells of each row, from about `width` of its columns, and their exact costs, free of noise.

        They come roughly best first, padded with -1 and inf. Rows pick at random among values within `tie_width`.
        `limits` has a value for every image, which its cells must be below.
        """
        clusters, overlay, root = self.clusters, self.overlay, self.costs.metric == "l2"
        filled = clusters.members >= 0
        offsets = np.zeros(len(self.costs)) if offsets is None else offsets
        lowest, firsts = offsets.min(), clusters.starts[:-1] * WIDTH  # Keys need values that are not negative.
        row_limits = (np.full(len(rows), _NO_LIMIT) if limits is None else limits[rows] - lowest).astype(np.float32)
        offsets = np.where(filled, offsets[clusters.members] - lowest, np.inf).astype(np.float32)
        sizes = np.add.reduceat(filled, firsts, dtype=np.int32)
        cluster_offsets = np.full(len(clusters.centres) * WIDTH, np.inf, np.float32)
        cluster_offsets[: len(sizes)] = np.add.reduceat(np.where(filled, offsets, 0), firsts) / sizes
        codes = np.column_stack([overlay.exclusions.classes, overlay.exclusions.groups, self.parts]).astype(np.int32)
        keys, tie_step = np.column_stack(overlay.noise_keys), float32(max(tie_width, _LEAST_TIE_WIDTH) / NOISE_LEVELS)
        cells = np.full((len(rows), count), -1, np.int32)
        costs = np.full(cells.shape, np.inf, np.float32)

        def job(part: slice) -> None:
            some = rows[part]
            chosen = np.zeros((2, len(sizes), -(-len(some) // 64)), np.uint64)
            block = blank_block(HEIGHT, len(clusters.centres))
            _choose_clusters(
                clusters.packed, some, clusters.centres, root, cluster_offsets, sizes, clusters.codes, codes, tie_step,
                width, block, np.zeros_like(cluster_offsets), chosen,
            )  # fmt: skip
            kept = row_limits[part, None].view(np.int32) & ~_SLOTS | np.arange(count, dtype=np.int32)
            found, block = cells[part], blank_block(HEIGHT, LARGEST_CLUSTER // WIDTH)
            _search_clusters(
                clusters.packed, some, clusters.panels, root, offsets, clusters.starts, clusters.members, chosen, codes,
                keys, overlay.noise_step, tie_step, overlay.used, block, *np.empty((2, len(some)), np.int64),
                row_limits[part], kept, found,
            )  # fmt: skip
            kept[found < 0] |= float32(np.inf).view(np.int32)
            kept.sort(axis=1)
            found[:] = np.take_along_axis(found, kept & _SLOTS, axis=1)
            exact_costs(read_only(self.costs.units), some, found, root, costs[part])

        in_threads(job, slices(len(rows), min(_ROWS_AT_ONCE, -(-len(rows) // 2))), self.check_cancel)
        return cells, costs


@kernel
def _choose_clusters(
    packed: np.ndarray,
    rows: np.ndarray,
    centres: np.ndarray,
    root: bool,
    offsets: np.ndarray,
    sizes: np.ndarray,
    cluster_codes: np.ndarray,
    codes: np.ndarray,
    tie_step: np.float32,
    width: int,
    block: np.ndarray,
    zeros: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Sets bit r of `chosen[0, c]` if cluster c is among the very nearest to row r, and of `chosen[1, c]` if near."""
    for r in range(len(rows)):
        if r % HEIGHT == 0:
            multiply(packed, rows[r : r + HEIGHT], centres, root, block)
        values, row = block[r % HEIGHT], rows[r]
        own_class, group, part = codes[row, 0], codes[row, 1], codes[row, 2]
        for c in range(uint64(len(sizes))):
            value = values[c] + offsets[c] + tie_step * float32(int32(hash_pair(int32(row * 7919), int32(c))))
            closed = (cluster_codes[0, c] == own_class) | (cluster_codes[1, c] == group) | (cluster_codes[2, c] != part)
            values[c] = float32(np.inf) if closed else value
        values[len(sizes) :] = np.inf
        least, reach = _reach(values, sizes, width)
        near = least + float32(_NEAR) * (reach - least)
        for start in range(0, len(values), WIDTH):
            within = below(values, zeros, start, reach)
            while within:
                c = start + lowest_bit(within)
                chosen[int(values[c] > near), c, r >> 6] |= uint64(1) << uint64(r & 63)
                within &= within - uint64(1)


@helper
def _reach(values: np.ndarray, sizes: np.ndarray, width: int) -> tuple[np.float32, np.float32]:
    """The least value, and one below which the clusters hold `width` images or a few more."""
    bits = values.view(np.int32)  # These are in the same order, and their extremes vectorise.
    infinite = least = float32(np.inf).view(np.int32)
    most = int32(0)
    for c in range(uint64(len(sizes))):
        least, most = min(least, bits[c]), max(most, bits[c] if bits[c] < infinite else int32(0))
    low = first = int32(least).view(np.float32)
    high = int32(most + 1).view(np.float32)
    for _ in range(30):
        middle, images = (low + high) / float32(2), int32(0)
        for c in range(uint64(len(sizes))):
            images = int32(images + (sizes[c] & -int32(values[c] < middle)))
        if images < width:
            low = middle
        else:
            high = middle
            if images < width + width // 8:
                break
    return first, high


@kernel
def _search_clusters(
    packed: np.ndarray,
    rows: np.ndarray,
    panels: np.ndarray,
    root: bool,
    offsets: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    chosen: np.ndarray,
    codes: np.ndarray,
    keys: np.ndarray,
    noise_step: np.float32,
    tie_step: np.float32,
    used: np.ndarray,
    block: np.ndarray,
    places: np.ndarray,
    visitors: np.ndarray,
    limits: np.ndarray,
    kept: np.ndarray,
    cells: np.ndarray,
) -> None:
    for turn in range(2 * chosen.shape[1]):
        stage, cluster = divmod(turn, chosen.shape[1])
        count = 0
        for word in range(chosen.shape[2]):
            bits = chosen[stage, cluster, word]
            while bits:
                places[count] = 64 * word + lowest_bit(bits)
                visitors[count] = rows[places[count]]
                count, bits = count + 1, bits & (bits - uint64(1))
        first, last = starts[cluster], starts[cluster + 1]
        own_offsets = offsets[first * WIDTH :]
        for v in range(count):
            if v % HEIGHT == 0:
                multiply(packed, visitors[v:count][:HEIGHT], panels[first:last], root, block)
            costs, r, row = block[v % HEIGHT], uint64(places[v]), uint64(visitors[v])
            for start in range(0, (last - first) * WIDTH, WIDTH):
                bits = below(costs, own_offsets, start, limits[r])
                while bits:
                    j, bits = uint64(start + lowest_bit(bits)), bits & (bits - uint64(1))
                    column = uint64(members[uint64(first * WIDTH) + j])
                    value = costs[j] + own_offsets[j] + tie_step * float32(hash_pair(int32(row * 7919), int32(column)))
                    if noise_step:
                        value += noise_step * float32(hash_pair(keys[row, 0], keys[column, 1]))
                    allowed = (value < limits[r]) & (codes[row, 0] != codes[column, 0])
                    allowed &= codes[row, 1] != codes[column, 1]
                    for k in range(used.shape[1] if allowed else 0):
                        allowed &= used[row, k] != column
                    if allowed:
                        limits[r] = _replace_worst(kept, cells, r, value, column)


@helper
def _replace_worst(kept: np.ndarray, cells: np.ndarray, r: int, value: np.float32, column: int) -> np.float32:
    """Puts a cell in place of the worst that row r has kept, and returns the value of the next worst."""
    slot = uint64(_largest(kept, r) & _SLOTS)
    kept[r, slot], cells[r, slot] = float32(value).view(np.int32) & ~_SLOTS | int32(slot), column
    return int32(_largest(kept, r) & ~_SLOTS).view(np.float32)


@helper
def _largest(kept: np.ndarray, r: int) -> np.int32:
    largest = int32(0)
    for k in range(uint64(kept.shape[1])):
        largest = max(largest, kept[r, k])
    return largest
