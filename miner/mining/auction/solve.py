"""The solver's rounds: shortlist cells, solve on them, and look again wherever the bounds leave doubt.

The distance from the optimum has two parts, both averaged over the rows. *Slack* is how far rows are from their
best shortlisted cell, and bidding shrinks it. *Doubt* is what other cells might save, and scanning shrinks it.
"""

from dataclasses import dataclass

import numpy as np

from miner.mining.auction.bidding import bid
from miner.mining.auction.bounds import Bounds
from miner.mining.auction.feasibility import bottleneck, completed, too_few_columns
from miner.mining.auction.graph import Graph
from miner.mining.auction.paths import augment
from miner.mining.auction.scan import Scanner
from miner.mining.cancelling import CancelCheck
from miner.mining.precision import rounding, tolerance
from miner.mining.problem import Assignment, Problem, WarmStart

_FEWEST_CELLS, _MOST_CELLS, _ROWS_PER_CELL = 24, 64, 40  # The length of a shortlist grows with the problem.
_DRAWING_ROUNDS = 8
_STARVED = 1 / 5  # A column in fewer shortlists than this share of the usual is scanned before any bidding.
_FIRST_STEP, _STEP_DIVISOR = 0.1, 8
_BIDS_PER_PHASE = 15  # For each row.
_STRAGGLERS = 0.001  # The share of rows that a phase leaves free: the last few take the most bids.
_FEW_ROWS, _FEW_SHARE = 60, 0.02  # So few rows are placed by shortest paths rather than by more phases.
_DOUBT_OVER_SLACK = 300  # Rough prices raise false doubts, so scanning waits until doubt is this much the larger.
_PARTIAL_SCANS, _PARTIAL_SHARE = 5, 0.4  # Beyond either, one full scan at the present prices serves better.


def solve(problem: Problem, warm: WarmStart | None, checkpoint: CancelCheck) -> tuple[Assignment, WarmStart]:
    """Solves a problem of at least one row. `warm` must come from the same problem with fewer used cells."""
    auction = _Auction(problem, checkpoint)
    if warm is None:
        auction.start_cold()
    else:
        auction.start_from(warm)
    auction.make_feasible()
    standing = auction.converge(auction.typical_margin())
    if np.abs(auction.prices).mean() > 1e5 * np.median(np.abs(standing.costs)):
        # Stand-ins for infinity drove the prices so high that they drown the real costs in rounding. The graph now
        # holds an assignment without them, so a second run from zero need not touch them.
        auction.prices[:], auction.choices[:] = 0, -1
        auction.scan_everything(0.0)
        standing = auction.converge(float(np.median(standing.costs) - standing.costs.min()))
    size = len(problem)
    gap = size * (standing.slack + standing.doubt + rounding(standing.costs, auction.prices))
    result = Assignment(auction.choices, float(standing.costs.sum()), gap, "auction", auction.scanner.lines_read / size)
    return result, WarmStart(*auction.graph, *auction.bounds, auction.prices)


@dataclass(frozen=True)
class _Standing:
    best: np.ndarray  # Each row's least cost plus price.
    costs: np.ndarray  # Of the rows that have a column.
    slacks: np.ndarray  # Of all rows: 0 for a free one.
    slack: float
    doubt: float
    tolerance: float


class _Auction:
    def __init__(self, problem: Problem, checkpoint: CancelCheck) -> None:
        self.problem, self.checkpoint, self.size = problem, checkpoint, len(problem)
        self.scanner = Scanner(problem, checkpoint)
        self.count = min(max(self.size // _ROWS_PER_CELL, _FEWEST_CELLS), _MOST_CELLS)
        self.graph = Graph.empty(self.size)
        self.bounds = Bounds(np.empty(0), np.empty(0))
        self.prices, self.choices = np.zeros(self.size), np.full(self.size, -1)
        self.partial_scans = 0
        self.most_cells = 5 * self.count * self.size

    def start_cold(self) -> None:
        self.scan_everything(0.0)
        popularity = np.bincount(self.graph.columns, minlength=self.size)
        starved = np.flatnonzero(popularity < _STARVED * popularity.mean())
        self.raise_bounds(starved, self.count, 0.0, columns=True)

    def start_from(self, warm: WarmStart) -> None:
        self.graph = Graph(warm.starts, warm.columns, warm.costs)
        if self.problem.overlay:
            self.graph = self.graph.without(self.problem.overlay.used)
        self.bounds = Bounds(warm.row_bounds.copy(), warm.column_bounds.copy())
        self.prices = warm.prices.copy()

    def make_feasible(self) -> None:
        """Adds cells until the graph holds a full assignment, or raises Infeasible."""
        matching = np.full(self.size, -1)
        for _ in range(_DRAWING_ROUNDS):
            stuck = bottleneck(self.graph, matching, self.checkpoint)
            if stuck is None:
                return
            rows, reached = stuck
            cells = len(self.graph.columns)
            # Blurred this much all costs tie, so each row draws other columns at random.
            self.scan(rows, np.where(reached, np.inf, 0.0), self.count, 1e300, columns=False)
            if len(self.graph.columns) == cells:
                raise too_few_columns(len(rows), reached.sum())
        # So few cells will do, as in a triangular matrix, that chance would take too long to find them.
        self.graph = self.graph.joined(completed(self.problem, matching, self.checkpoint), columns=False)
        self.scanner.lines_read += 2 * self.size

    def typical_margin(self) -> float:
        """How far a shortlisted cell usually is behind the best of its row."""
        best = self.graph.measure(self.prices, self.choices)[0]
        middles = (self.graph.starts[:-1] + self.graph.starts[1:]) // 2
        return float(np.median(self.graph.costs[middles] + self.prices[self.graph.columns[middles]] - best))

    def converge(self, scale: float) -> _Standing:
        """Works on the larger of slack and doubt until they are within the tolerance."""
        step: float | None = _FIRST_STEP * scale
        new_cells, finest_rounds = True, 0
        while True:
            self.checkpoint()
            now = self.standing()
            # Slack that outlasts a few rounds at the finest step is rounding, which more rounds might never remove.
            half = now.tolerance / 2 * 2 ** max(finest_rounds - 4, 0)
            if len(now.costs) == self.size and now.slack + now.doubt <= 2 * half:
                return now
            if not new_cells and now.doubt > half and (now.slack <= half or now.doubt > _DOUBT_OVER_SLACK * now.slack):
                self.widen(now, half)
                step, new_cells, finest_rounds = None, True, 0
                continue
            step = max(4 * now.slack if step is None else step, half)
            finest_rounds += step == half
            discontent = now.slacks > (half if now.slack > half else np.inf)
            if step == 0 or self.size - len(now.costs) + discontent.sum() <= max(_FEW_SHARE * self.size, _FEW_ROWS):
                self.choices[discontent] = -1
                augment(self.graph, self.prices, self.choices, self.checkpoint)
            else:
                self.choices[now.slacks > step] = -1
                step = self.phase(step, may_grow=new_cells)
            step, new_cells = step / _STEP_DIVISOR, False

    def standing(self) -> _Standing:
        best, chosen = self.graph.measure(self.prices, self.choices)
        placed = self.choices >= 0
        slacks, costs = np.where(placed, chosen + self.prices[self.choices] - best, 0), chosen[placed]
        allowed = max(tolerance(costs, self.prices), self.problem.costs.resolution)
        return _Standing(best, costs, slacks, slacks.sum() / self.size, self.bounds.doubt(best, self.prices), allowed)

    def phase(self, step: float, *, may_grow: bool) -> float:
        """Bids until nearly every row has a column, and returns the step that it ended with."""
        stragglers, bids = 3 + int(_STRAGGLERS * self.size), _BIDS_PER_PHASE * self.size
        while not bid(self.graph, self.prices, self.choices, step, stragglers, bids, self.checkpoint):
            if may_grow:  # Prices have far to go.
                step *= 8
            else:
                augment(self.graph, self.prices, self.choices, self.checkpoint)
        return step

    def widen(self, now: _Standing, margin: float) -> None:
        """Scans the rows and columns that hold the doubt, more deeply each time."""
        rows, columns = self.bounds.suspects(now.best, self.prices, margin)
        if self.partial_scans < _PARTIAL_SCANS and len(rows) + len(columns) <= _PARTIAL_SHARE * self.size:
            self.partial_scans += 1
            count = self.count << min(self.partial_scans, 4)
            count = min(count, max(self.count, 2 * self.count * self.size // (len(rows) + len(columns) + 1)))
            self.raise_bounds(columns, count, margin / 2, columns=True)
            self.raise_bounds(rows, count, margin / 2, columns=False)
            return
        if len(self.graph.columns) > self.most_cells:
            augment(self.graph, self.prices, self.choices, self.checkpoint)  # So that a full assignment survives.
            self.graph = self.graph.halved(self.prices, self.choices)
            self.most_cells += self.count * self.size // 4  # The same cells cannot then come and go for ever.
        self.scan_everything(margin / 2)

    def scan_everything(self, blur: float) -> None:
        limits = self.scan(np.arange(self.size), self.prices, self.count, blur, columns=False)
        self.bounds, self.partial_scans = Bounds(limits, -self.prices), 0

    def raise_bounds(self, lines: np.ndarray, count: int, blur: float, *, columns: bool) -> None:
        """Shortlists the cells of these rows (or columns) that come closest to their bounds."""
        if len(lines):
            own, across = self.bounds[::-1] if columns else self.bounds
            offsets = np.where(across == np.inf, np.inf, -across)
            own[lines] = np.maximum(own[lines], self.scan(lines, offsets, count, blur, columns=columns))

    def scan(self, lines: np.ndarray, offsets: np.ndarray, count: int, blur: float, *, columns: bool) -> np.ndarray:
        shortlists = self.scanner.scan(lines, offsets, count, blur, columns=columns)
        self.checkpoint()
        self.graph = self.graph.joined(shortlists, columns=columns)
        return shortlists.limits
