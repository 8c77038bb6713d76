"""The solver's rounds: shortlist cells, solve on them, and scan again wherever a better cell may be.

The distance from the optimum has two parts, both averaged over the rows. The *slack* is how far rows are from their
best shortlisted cell, and bidding shrinks it. The *unlisted gap* is the most that other cells might save, and
scanning shrinks it.
"""

from dataclasses import dataclass

import numpy as np

from miner.mining.auction.bidding import bid
from miner.mining.auction.bounds import Bounds
from miner.mining.auction.compiling import FEWEST_FOR_ROUGH_SCANS
from miner.mining.auction.feasibility import made_feasible
from miner.mining.auction.graph import Graph
from miner.mining.auction.paths import augment
from miner.mining.auction.scan import Scanner
from miner.mining.auction.shortlist import Shortlists
from miner.mining.cancelling import CancelCheck
from miner.mining.precision import rounding, tolerance
from miner.mining.problem import Assignment, Problem, WarmStart

_FEWEST_CELLS, _MOST_CELLS, _ROWS_PER_CELL = 24, 64, 40  # The length of a shortlist grows with the problem.
_ROUGH_ROUNDS = 2  # Later rounds need limits that are tight.
_RARE = 1 / 5  # A column in fewer shortlists than this share of the usual is scanned before any bidding.
_FIRST_STEP, _STEP_DIVISOR = 0.1, 8
_BIDS_PER_PHASE = 15  # For each row.
_LEFT_FREE = 0.001  # The share of rows that a phase leaves free: the last few take the most bids.
_FEW_ROWS, _FEW_SHARE = 60, 0.02  # So few rows are placed by shortest paths rather than by more phases.
_UNLISTED_OVER_SLACK = 300  # Rough prices overstate the unlisted gap, so scans wait until it is this much larger.
# So many rounds may each scan this share of the lines. Beyond that, one full scan at the present prices serves better.
_PARTIAL_SCANS = ((5, 0.4), (15, 0.02))


def solve(problem: Problem, warm: WarmStart | None, check_cancel: CancelCheck) -> tuple[Assignment, WarmStart]:
    """Solves a problem of at least one row. `warm` must come from the same problem with fewer used cells."""
    auction = _solved(problem, warm, check_cancel)
    now, size = auction.progress(), len(problem)
    gap = size * (now.slack + now.unlisted_gap + rounding(now.costs, auction.prices))
    result = Assignment(auction.assigned, float(now.costs.sum()), gap, "auction", auction.scanner.lines_read / size)
    return result, WarmStart(*auction.graph, *auction.bounds, auction.prices)


def solve_with_duals(problem: Problem, check_cancel: CancelCheck) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's column, and duals for the rows and the columns whose sum is at most the cost in every cell.

    The bounds prove the total, but not each row: so every row is scanned at the final prices, and those with a
    better cell than their own are placed again.
    """
    auction = _solved(problem, None, check_cancel)
    while True:
        cells = len(auction.graph.columns)
        auction.scan_everything(0.0)
        now = auction.progress()
        violating = now.slacks > now.tolerance
        if not violating.any() or len(auction.graph.columns) == cells:
            return auction.assigned, now.best, -auction.prices
        auction.assigned[violating] = -1
        augment(auction.graph, auction.prices, auction.assigned, check_cancel)


def shortlist_length(size: int) -> int:
    return min(max(size // _ROWS_PER_CELL, _FEWEST_CELLS), _MOST_CELLS)


def after_first_scan(rows: Shortlists) -> WarmStart:
    """What a cold solve knows after its first scan, from someone else's scan of all rows with no offsets."""
    size = len(rows.lines)
    limits = rows.limits[np.argsort(rows.lines)]
    return WarmStart(*Graph.empty(size).joined(rows, columns=False), limits, np.zeros(size), prices=np.empty(0))


def _solved(problem: Problem, warm: WarmStart | None, check_cancel: CancelCheck) -> _Auction:
    auction = _Auction(problem, check_cancel)
    if warm is None:
        auction.start_cold()
    else:
        auction.start_from(warm)
    auction.graph = made_feasible(auction.graph, np.full(len(problem), -1), auction.scanner, auction.count)
    progress = auction.converge(auction.typical_margin())
    if np.abs(auction.prices).mean() > 1e5 * np.median(np.abs(progress.costs)):
        # Stand-ins for infinity drove the prices so high that rounding hides the real costs. The graph now
        # holds an assignment without them, so a second run from zero need not touch them.
        auction.prices[:], auction.assigned[:] = 0, -1
        auction.scan_everything(0.0)
        auction.converge(float(np.median(progress.costs) - progress.costs.min()))
    return auction


@dataclass(frozen=True)
class _Progress:
    best: np.ndarray  # Each row's least cost plus price.
    costs: np.ndarray  # Of the rows that have a column.
    slacks: np.ndarray  # Of all rows: 0 for a free one.
    slack: float
    unlisted_gap: float
    tolerance: float


class _Auction:
    def __init__(self, problem: Problem, check_cancel: CancelCheck) -> None:
        self.problem, self.check_cancel, self.size = problem, check_cancel, len(problem)
        self.scanner = Scanner(problem, check_cancel)
        self.count = shortlist_length(self.size)
        self.graph = Graph.empty(self.size)
        self.bounds = Bounds(np.empty(0), np.empty(0))
        self.prices, self.assigned = np.zeros(self.size), np.full(self.size, -1)
        self.rounds = self.partial_scans = 0
        self.most_cells = 5 * self.count * self.size

    def start_cold(self) -> None:
        self.scan_everything(0.0)
        self.scan_rare_columns()

    def scan_rare_columns(self) -> None:
        listings = np.bincount(self.graph.columns, minlength=self.size)
        rare = np.flatnonzero(listings < _RARE * listings.mean())
        self.raise_bounds(rare, self.count, 0.0, columns=True)

    def start_from(self, warm: WarmStart) -> None:
        self.graph = Graph(warm.starts, warm.columns, warm.costs)
        if self.problem.overlay:
            self.graph = self.graph.without(self.problem.overlay.used)
        self.bounds = Bounds(warm.row_bounds.copy(), warm.column_bounds.copy())
        if len(warm.prices):
            self.prices = warm.prices.copy()
        else:
            self.scanner.lines_read = self.size
            self.scan_rare_columns()

    def typical_margin(self) -> float:
        """How far a shortlisted cell usually is behind the best of its row."""
        best = self.graph.measure(self.prices, self.assigned)[0]
        middles = (self.graph.starts[:-1] + self.graph.starts[1:]) // 2
        return float(np.median(self.graph.costs[middles] + self.prices[self.graph.columns[middles]] - best))

    def converge(self, scale: float) -> _Progress:
        """Reduces the larger of the slack and the unlisted gap, until their sum is within the tolerance."""
        step: float | None = _FIRST_STEP * scale
        new_cells, finest_rounds = True, 0
        while True:
            self.check_cancel()
            now = self.progress()
            # Slack that outlasts a few rounds at the finest step is rounding, which more rounds might never remove.
            half = now.tolerance / 2 * 2 ** max(finest_rounds - 4, 0)
            if len(now.costs) == self.size and now.slack + now.unlisted_gap <= 2 * half:
                return now
            prices_settled = now.slack <= half or now.unlisted_gap > _UNLISTED_OVER_SLACK * now.slack
            if prices_settled and now.unlisted_gap > half and not new_cells:
                self.rescan(now, half)
                step, new_cells, finest_rounds = None, True, 0
                continue
            step = max(4 * now.slack if step is None else step, half)
            finest_rounds += step == half
            violating = now.slacks > (half if now.slack > half else np.inf)
            if step == 0 or self.size - len(now.costs) + violating.sum() <= max(_FEW_SHARE * self.size, _FEW_ROWS):
                self.assigned[violating] = -1
                augment(self.graph, self.prices, self.assigned, self.check_cancel)
            else:
                self.assigned[now.slacks > step] = -1
                step = self.phase(step, may_grow=new_cells)
            step, new_cells = step / _STEP_DIVISOR, False

    def progress(self) -> _Progress:
        best, chosen = self.graph.measure(self.prices, self.assigned)
        placed = self.assigned >= 0
        slacks, costs = np.where(placed, chosen + self.prices[self.assigned] - best, 0), chosen[placed]
        allowed = max(tolerance(costs, self.prices), self.problem.costs.resolution)
        unlisted_gap = self.bounds.unlisted_gap(best, self.prices)
        return _Progress(best, costs, slacks, slacks.sum() / self.size, unlisted_gap, allowed)

    def phase(self, step: float, *, may_grow: bool) -> float:
        """Bids until nearly every row has a column, and returns the step that it ended with."""
        left_free, bids = 3 + int(_LEFT_FREE * self.size), _BIDS_PER_PHASE * self.size
        while not bid(self.graph, self.prices, self.assigned, step, left_free, bids, self.check_cancel):
            if may_grow:  # Prices are still far from their final values.
                step *= 8
            else:
                augment(self.graph, self.prices, self.assigned, self.check_cancel)
        return step

    def rescan(self, now: _Progress, margin: float) -> None:
        """Scans the rows and columns that make up the unlisted gap, more deeply each time."""
        self.rounds += 1
        rows, columns = self.bounds.lines_to_rescan(now.best, self.prices, margin)
        share = (len(rows) + len(columns)) / self.size
        if any(self.partial_scans < rounds and share <= most for rounds, most in _PARTIAL_SCANS):
            self.partial_scans += 1
            count = self.count << min(self.partial_scans, 4)
            count = min(count, max(self.count, 2 * self.count * self.size // (len(rows) + len(columns) + 1)))
            self.raise_bounds(columns, count, margin / 2, columns=True)
            self.raise_bounds(rows, count, margin / 2, columns=False)
            return
        if len(self.graph.columns) > self.most_cells:
            augment(self.graph, self.prices, self.assigned, self.check_cancel)  # So that a full assignment survives.
            self.graph = self.graph.halved(self.prices, self.assigned)
            self.most_cells += self.count * self.size // 4  # The same cells cannot then come and go for ever.
        self.scan_everything(margin / 2)

    def scan_everything(self, tie_width: float) -> None:
        limits = self.scan(np.arange(self.size), self.prices, self.count, tie_width, columns=False)
        self.bounds, self.partial_scans = Bounds(limits, -self.prices), 0

    def raise_bounds(self, lines: np.ndarray, count: int, tie_width: float, *, columns: bool) -> None:
        """Shortlists the cells of these rows (or columns) that come closest to their bounds."""
        if len(lines):
            own, across = self.bounds[::-1] if columns else self.bounds
            offsets = np.where(across == np.inf, np.inf, -across)
            own[lines] = np.maximum(own[lines], self.scan(lines, offsets, count, tie_width, columns=columns))

    def scan(
        self, lines: np.ndarray, offsets: np.ndarray, count: int, tie_width: float, *, columns: bool
    ) -> np.ndarray:
        rough = self.size >= FEWEST_FOR_ROUGH_SCANS and self.rounds < _ROUGH_ROUNDS
        shortlists = self.scanner.scan(lines, offsets, count, tie_width, columns=columns, rough=rough)
        self.check_cancel()
        self.graph = self.graph.joined(shortlists, columns=columns)
        return shortlists.limits
