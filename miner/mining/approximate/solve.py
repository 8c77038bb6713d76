"""An auction on searched cells. It searches again at its prices while sample rows show that this would gain much.

Tolerances are shares of the *span*: how far a row's best cell is below a random one, on average.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from miner.mining.approximate.clusters import Clusters
from miner.mining.approximate.search import WIDEST, Search, cost_span
from miner.mining.arrays import slices
from miner.mining.auction.bidding import bid
from miner.mining.auction.feasibility import bottleneck, made_feasible
from miner.mining.auction.graph import Graph
from miner.mining.auction.scan import Scanner
from miner.mining.auction.shortlist import Shortlists
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_block_costs
from miner.mining.problem import Assignment, Overlay, Problem, WarmStart
from miner.mining.random_pairs import different_partners
from miner.mining.sources import EmbeddingCosts

_CELLS = 16  # From each search, for each row. As many again come from the rows that found it.
_MOST_CELLS = 80
_SAMPLED_ROWS, _COLUMNS_AT_ONCE = 256, 1024
_SEARCH_LOSS, _ENOUGH_GAIN = 0.0015, 0.012
_SIZE_AT_THAT_LOSS = 100_000
_FIRST_STEP, _FIRST_WARM_STEP, _FINEST_STEP, _STEP_DIVISOR = 0.05, 0.01, 0.002, 5
_GAIN_OVER_STEP = 3  # Rough prices overstate the gain, so a search waits until it is this much larger.
_GAIN_OVER_LOSS = 4  # What a search was allowed to lose is no reason for another.
_MOST_SEARCHES = 10
_BIDS_PER_PHASE, _MOST_TRIES = 20, 4  # For each row.
_LEFT_FREE = 0.0003  # The share of rows that get any free column that they can reach, as they would take most bids.
_RANK_IN_PART, _SMALLEST_PART = 16, 256


class Neighbours(NamedTuple):
    """What a search found for each of its rows. Both arrays are (n, 16), padded with -1 and inf."""

    rows: np.ndarray
    cells: np.ndarray
    costs: np.ndarray  # Free of noise.


def solve(problem: Problem, warm: WarmStart | None, check_cancel: CancelCheck) -> tuple[Assignment, WarmStart]:
    """`warm` must come from the same problem with fewer used cells."""
    auction = _Auction(problem, check_cancel)
    auction.start_from(warm or auction.first_search()[1])
    del warm
    return auction.result(auction.converge()), WarmStart(*auction.graph, np.empty(0), np.empty(0), auction.prices)


def first_search(problem: Problem, check_cancel: CancelCheck) -> tuple[Neighbours, WarmStart]:
    """Each row's nearest cells, and what a cold solve knows after finding them."""
    return _Auction(problem, check_cancel).first_search()


def _search_loss(size: int) -> float:
    """At one loss for all sizes, each row would be compared with a share of all images, which is not linear."""
    return _SEARCH_LOSS * max(1, size / _SIZE_AT_THAT_LOSS) ** 0.5


def _thinned(overlay: Overlay) -> tuple[Overlay, np.ndarray]:
    """Under strong noise a partner may lie anywhere, and not only in the nearest clusters.

    So the images are dealt into random parts, and pair within them. A part has that many times fewer rivals for
    each cell, so with that many times less noise, its partners rank among all images as they would have.
    """
    keys = overlay.noise_keys[0]
    count = max(1, min(int(overlay.usual_rank / _RANK_IN_PART), len(keys) // _SMALLEST_PART))
    return replace(overlay, noise_step=overlay.noise_step / np.float32(count)), (keys % count).astype(np.int32)


class _Auction:
    def __init__(self, problem: Problem, check_cancel: CancelCheck) -> None:
        assert isinstance(problem.costs, EmbeddingCosts) and problem.overlay
        self.costs, self.check_cancel, self.size = problem.costs, check_cancel, len(problem)
        self.overlay, self.parts = _thinned(problem.overlay)
        self.scanner = Scanner(Problem(self.costs, self.overlay), check_cancel)
        self.rng = np.random.default_rng(self.overlay.used.shape[1])  # Each epoch has other rows and random cells.
        self.sample = self.rng.choice(self.size, min(self.size, _SAMPLED_ROWS), replace=False)
        self.graph = Graph.empty(self.size, np.float32)
        self.prices, self.assigned = np.zeros(self.size), np.full(self.size, -1)
        self.span, self.step, self.cells_read = 0.0, 0.0, 0

    @cached_property
    def search(self) -> Search:
        everyone = np.arange(self.size)
        clusters = Clusters.of(self.costs.units, everyone, self.overlay.exclusions, self.parts, self.check_cancel)
        return Search(self.costs, self.overlay, self.parts, clusters, self.check_cancel)

    def first_search(self) -> tuple[Neighbours, WarmStart]:
        span = cost_span(self.costs, self.overlay, self.search.best_values(self.sample, 1, WIDEST))
        found = self.search_all(_search_loss(self.size) * span, 0.0)
        graph, self.graph = self.graph, Graph.empty(self.size, np.float32)
        return found, WarmStart(*graph, np.empty(0), np.empty(0), prices=np.empty(0))

    def search_all(self, loss: float, tie_width: float, limits: np.ndarray | None = None) -> Neighbours:
        """Adds each row's best cells at the present prices, and the same pairs the other way round."""
        search = self.search
        width = search.width_for(self.sample, loss, self.prices)
        rows = search.rows
        cells, costs = search.best_cells(rows, _CELLS, width, self.prices, tie_width, limits)
        self.cells_read += self.size * min(width, self.size // (self.parts.max() + 1))
        self.add(rows, cells, costs, self.overlay, columns=False)
        self.add(rows, cells, costs, self.overlay.transposed(), columns=True)
        return Neighbours(rows, cells, costs)

    def add(self, lines: np.ndarray, cells: np.ndarray, costs: np.ndarray, overlay: Overlay, *, columns: bool) -> None:
        self.check_cancel()
        noisy = costs + overlay.noise(lines[:, None], cells) if overlay.noise_step else costs
        self.graph = self.graph.joined(Shortlists(lines, cells, noisy, np.empty(0)), columns=columns)

    def start_from(self, warm: WarmStart) -> None:
        self.graph = Graph(warm.starts, warm.columns, warm.costs)
        if self.overlay.used.size:
            self.graph = self.graph.without(self.overlay.used)
        # Nearest cells alone seldom hold a full assignment. A random one, less its used pairs, all but does.
        everyone = np.arange(self.size)
        matching = different_partners(self.overlay.exclusions, self.rng, self.check_cancel)
        costs = self.costs.pairs(everyone, matching)
        matching[(self.overlay.used == matching[:, None]).any(axis=1)] = -1
        self.add(everyone, matching[:, None].astype(np.int32), costs[:, None], self.overlay, columns=False)
        self.graph = made_feasible(self.graph, matching, self.scanner, _CELLS)
        self.span = cost_span(self.costs, self.overlay, self.graph.measure(self.prices, self.assigned)[0])
        self.step = self.span * (_FIRST_WARM_STEP if len(warm.prices) else _FIRST_STEP)
        self.prices = warm.prices.copy() if len(warm.prices) else self.prices

    def converge(self) -> float:
        """Bids and searches in turn, and returns the `unlisted_gain` at the end."""
        finest, searches = _FINEST_STEP * self.span, 0
        enough = max(_ENOUGH_GAIN, _GAIN_OVER_LOSS * _search_loss(self.size)) * self.span
        while True:
            self.phase()
            finished = self.step <= finest
            unlisted = self.unlisted_gain() if finished else 0.0
            # Until a first search proves necessary, the clusters may never have to be built.
            if searches < _MOST_SEARCHES and (unlisted > enough if finished else searches):
                gain = self.gain_over(self.search.best_values(self.sample, 1, WIDEST, self.prices)[:, 0])
                if gain > max(enough, 0 if finished else _GAIN_OVER_STEP * self.step):
                    self.search_again(gain)
                    self.step, searches = max(finest, gain / 4), searches + 1
                    continue
            if finished:
                return unlisted
            self.step = max(finest, self.step / _STEP_DIVISOR)

    def phase(self) -> None:
        """Bids until nearly every row has a column within the step of its best. A long contest gets larger steps."""
        best, chosen = self.graph.measure(self.prices, self.assigned)
        self.assigned[chosen + self.prices[self.assigned] - best > self.step] = -1
        left_free, bids = int(_LEFT_FREE * self.size), _BIDS_PER_PHASE * self.size
        for tries in range(_MOST_TRIES):
            if bid(self.graph, self.prices, self.assigned, self.step * 4**tries, left_free, bids, self.check_cancel):
                return

    def search_again(self, gain: float) -> None:
        """Ties are as wide as the prices are wrong. Else all near-duplicates would pick the same few columns."""
        if len(self.graph.columns) > _MOST_CELLS * self.size:
            self.graph = self.graph.halved(self.prices, self.completed())
        limits = self.graph.measure(self.prices, self.assigned)[0] + 2 * gain
        self.search_all(max(_search_loss(self.size) * self.span, gain / 20), gain, limits)

    def completed(self) -> np.ndarray:
        columns = self.assigned.copy()
        stuck = bottleneck(self.graph, columns, self.check_cancel)
        assert stuck is None, "the graph was made feasible"
        return columns

    def gain_over(self, least: np.ndarray) -> float:
        """How much better the sample rows' `least` values are than their best in the graph, on average."""
        return float((self.graph.measure(self.prices, self.assigned)[0, self.sample] - least).clip(0).mean())

    def unlisted_gain(self) -> float:
        """`gain_over` the sample rows' least values in their whole parts, by an exact scan."""
        rows, units, overlay = self.sample, self.costs.units, self.overlay
        least, used = np.full(len(rows), np.inf), overlay.used[rows]
        prices, row_units = (self.prices - self.prices.min()).astype(np.float32), units[rows]
        for part in slices(self.size, _COLUMNS_AT_ONCE):
            self.check_cancel()
            block = unit_block_costs(row_units, units[part], self.costs.metric)
            block += prices[part] + overlay.noise(rows[:, None], part)
            block[overlay.exclusions.forbids(rows[:, None], part) | (self.parts[rows, None] != self.parts[part])] = (
                np.inf
            )
            r, k = np.nonzero((used >= part.start) & (used < part.stop))
            block[r, used[r, k] - part.start] = np.inf
            np.minimum(least, block.min(axis=1), out=least)
        return self.gain_over(least + self.prices.min())

    def result(self, unlisted_gain: float) -> Assignment:
        """The estimate is of the bound that the exact solver proves: how far the rows are from their best values."""
        columns = self.completed()
        best, chosen = self.graph.measure(self.prices, columns)
        estimate = float((chosen + self.prices[columns] - best).sum()) + self.size * unlisted_gain
        scans = self.cells_read / self.size**2 + (self.scanner.lines_read + len(self.sample)) / self.size
        return Assignment(columns, float(chosen.sum()), np.inf, "approximate", scans, estimate)
