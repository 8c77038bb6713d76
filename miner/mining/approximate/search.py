"""Finds nearly the best cells of each row, among the columns of the clusters that are nearest to it.

A cell's value is its rough cost, plus its noise, plus its column's offset. Rows are taken thousands at a time, and each
cluster is multiplied with all of them that chose it.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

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
_INFINITE_BITS = 0x7F800000  # Of a float32.
_SLOTS = 63  # A kept cell's key is the bits of its value, with its place in the row's list in these, the lowest.


def cost_span(costs: EmbeddingCosts, overlay: Overlay, best: np.ndarray) -> float:
    """How far the `best` values of some rows are below that of a random allowed cell, on average."""
    rows, columns = np.random.default_rng(0).integers(len(costs), size=(2, _RANDOM_CELLS))
    values = (costs.pairs(rows, columns) + overlay.noise(rows, columns)).astype(float)
    values, best = values[~overlay.exclusions.forbids(rows, columns)], best[best < np.inf]
    return max(float(values.mean() - best.mean()) if len(values) and len(best) else 0.0, costs.resolution)


class _Values(NamedTuple):
    """What kernels need to turn a cell's rough cost into its value, or to forbid it."""

    root: bool
    offsets: np.ndarray  # In the order of the clusters' members, and inf for padding.
    cluster_offsets: np.ndarray  # The mean of each one's members.
    codes: np.ndarray  # (n, 3): each image's class, group and part.
    used: np.ndarray
    noise_keys: np.ndarray  # (n, 2)
    noise_step: np.float32
    tie_step: np.float32


class _Kept(NamedTuple):
    """Each row's best cells so far, in no order."""

    cells: np.ndarray
    keys: np.ndarray
    limits: np.ndarray  # The value that a cell must be below to replace one.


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
        offsets = np.zeros(len(self.costs)) if offsets is None else offsets
        lowest = offsets.min()  # Keys need values that are not negative.
        clusters, values = self.clusters, self._values(offsets - lowest, tie_width)
        limits = (np.full(len(rows), _NO_LIMIT) if limits is None else limits[rows] - lowest).astype(np.float32)
        cells = np.full((len(rows), count), -1, np.int32)
        costs = np.full(cells.shape, np.inf, np.float32)

        def job(part: slice) -> None:
            some = rows[part]
            chosen = np.zeros((2, len(clusters.sizes), -(-len(some) // 64)), np.uint64)
            block, zeros = blank_block(HEIGHT, len(clusters.centres)), np.zeros_like(values.cluster_offsets)
            _choose_clusters(clusters, values, some, width, block, zeros, chosen)
            keys = limits[part, None].view(np.int32) & ~_SLOTS | np.arange(count, dtype=np.int32)
            kept, block = _Kept(cells[part], keys, limits[part]), blank_block(HEIGHT, LARGEST_CLUSTER // WIDTH)
            _search_clusters(clusters, values, some, chosen, block, *np.empty((2, len(some)), np.int64), kept)
            keys[kept.cells < 0] |= _INFINITE_BITS
            cells[part] = np.take_along_axis(kept.cells, np.sort(keys) & _SLOTS, axis=1)
            exact_costs(read_only(self.costs.units), some, cells[part], values.root, costs[part])

        in_threads(job, slices(len(rows), min(_ROWS_AT_ONCE, -(-len(rows) // 2))), self.check_cancel)
        return cells, costs

    def _values(self, offsets: np.ndarray, tie_width: float) -> _Values:
        clusters, overlay, filled = self.clusters, self.overlay, self.clusters.members >= 0
        offsets = np.where(filled, offsets[clusters.members], 0)
        means = np.full(len(clusters.centres) * WIDTH, np.inf, np.float32)
        means[: len(clusters.sizes)] = np.add.reduceat(offsets, clusters.starts[:-1] * WIDTH) / clusters.sizes
        return _Values(
            root=self.costs.metric == "l2",
            offsets=np.where(filled, offsets, np.inf).astype(np.float32),
            cluster_offsets=means,
            codes=np.column_stack([overlay.exclusions.classes, overlay.exclusions.groups, self.parts]).astype(np.int32),
            used=overlay.used,
            noise_keys=np.column_stack(overlay.noise_keys),
            noise_step=overlay.noise_step,
            tie_step=float32(max(tie_width, _LEAST_TIE_WIDTH) / NOISE_LEVELS),
        )


@helper
def _tie_break(row: int, other: int, step: np.float32) -> np.float32:
    return step * float32(int32(hash_pair(int32(row * 7919), int32(other))))


@kernel
def _choose_clusters(
    clusters: Clusters,
    values: _Values,
    rows: np.ndarray,
    width: int,
    block: np.ndarray,
    zeros: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Sets bit r of `chosen[0, c]` if cluster c is among the very nearest to row r, and of `chosen[1, c]` if near."""
    codes, sizes, offsets = clusters.codes, clusters.sizes, values.cluster_offsets
    for r in range(len(rows)):
        if r % HEIGHT == 0:
            multiply(clusters.packed, rows[r : r + HEIGHT], clusters.centres, values.root, block)
        line, row = block[r % HEIGHT], rows[r]
        own_class, group, part = values.codes[row, 0], values.codes[row, 1], values.codes[row, 2]
        for c in range(uint64(len(sizes))):
            value = line[c] + offsets[c] + _tie_break(row, c, values.tie_step)
            closed = (codes[0, c] == own_class) | (codes[1, c] == group) | (codes[2, c] != part)
            line[c] = float32(np.inf) if closed else value
        line[len(sizes) :] = np.inf
        least, reach = _reach(line, sizes, width)
        near = least + float32(_NEAR) * (reach - least)
        for start in range(0, len(line), WIDTH):
            within = below(line, zeros, start, reach)
            while within:
                c = start + lowest_bit(within)
                chosen[int(line[c] > near), c, r >> 6] |= uint64(1) << uint64(r & 63)
                within &= within - uint64(1)


@helper
def _reach(values: np.ndarray, sizes: np.ndarray, width: int) -> tuple[np.float32, np.float32]:
    """The least value, and one below which the clusters hold `width` images or a few more."""
    bits = values.view(np.int32)  # These are in the same order, and their extremes vectorise.
    least, most = int32(_INFINITE_BITS), int32(0)
    for c in range(uint64(len(sizes))):
        least, most = min(least, bits[c]), max(most, bits[c] if bits[c] < _INFINITE_BITS else int32(0))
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
    clusters: Clusters,
    values: _Values,
    rows: np.ndarray,
    chosen: np.ndarray,
    block: np.ndarray,
    places: np.ndarray,
    visitors: np.ndarray,
    kept: _Kept,
) -> None:
    packed, members, panels, starts = clusters.packed, clusters.members, clusters.panels, clusters.starts
    root, all_offsets, _, codes, used, noise_keys, noise_step, tie_step = values
    cells, keys, limits = kept
    for turn in range(2 * chosen.shape[1]):
        stage, cluster = divmod(turn, chosen.shape[1])
        count = _set_bits(chosen[stage, cluster], places)
        for v in range(count):
            visitors[v] = rows[places[v]]
        first, last = starts[cluster], starts[cluster + 1]
        offsets, columns = all_offsets[first * WIDTH :], members[first * WIDTH :]
        for v in range(count):
            if v % HEIGHT == 0:
                multiply(packed, visitors[v:count][:HEIGHT], panels[first:last], root, block)
            costs, r, row = block[v % HEIGHT], uint64(places[v]), uint64(visitors[v])
            for start in range(0, (last - first) * WIDTH, WIDTH):
                bits = below(costs, offsets, start, limits[r])
                while bits:
                    j, bits = uint64(start + lowest_bit(bits)), bits & (bits - uint64(1))
                    column = uint64(columns[j])
                    value = costs[j] + offsets[j] + _tie_break(row, column, tie_step)
                    if noise_step:
                        value += noise_step * float32(hash_pair(noise_keys[row, 0], noise_keys[column, 1]))
                    taken = (value < limits[r]) & (codes[row, 0] != codes[column, 0])
                    taken &= codes[row, 1] != codes[column, 1]
                    for k in range(used.shape[1] if taken else 0):
                        taken &= used[row, k] != column
                    if taken:
                        limits[r] = _replace_worst(keys, cells, r, value, column)


@helper
def _set_bits(words: np.ndarray, out: np.ndarray) -> int:
    """Writes the places of the bits that are set, and returns their number."""
    count = 0
    for word in range(len(words)):
        bits = words[word]
        while bits:
            out[count] = 64 * word + lowest_bit(bits)
            count, bits = count + 1, bits & (bits - uint64(1))
    return count


@helper
def _replace_worst(keys: np.ndarray, cells: np.ndarray, r: int, value: np.float32, column: int) -> np.float32:
    """Puts a cell in place of the worst that row r has kept, and returns the value of the next worst."""
    slot = uint64(_largest(keys, r) & _SLOTS)
    keys[r, slot], cells[r, slot] = float32(value).view(np.int32) & ~_SLOTS | int32(slot), column
    return int32(_largest(keys, r) & ~_SLOTS).view(np.float32)


@helper
def _largest(keys: np.ndarray, r: int) -> np.int32:
    largest = int32(0)
    for k in range(uint64(keys.shape[1])):
        largest = max(largest, keys[r, k])
    return largest
