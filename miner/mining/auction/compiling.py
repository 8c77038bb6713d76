"""Compiles the kernels ahead of a solve, so that the wait can be cancelled and is not counted against it."""

import numpy as np

from miner.mining.cancelling import CancelCheck, in_background, never_cancel
from miner.mining.participants import Exclusions
from miner.mining.pictures import Picture
from miner.mining.problem import Overlay, Problem
from miner.mining.sources import Costs, EmbeddingCosts, StoredCosts

FEWEST_FOR_ROUGH_SCANS = 4096  # Below this they save less than it takes to load them.

_compiled: set[tuple[object, ...]] = set()


def compile_for(problem: Problem, check_cancel: CancelCheck, *, solving: bool, approximate: bool = False) -> None:
    """Readies the kernels that scan this kind of problem, and with `solving` the others too."""
    dtype = problem.costs.matrix.dtype if isinstance(problem.costs, StoredCosts) else None
    rough = dtype is None and not approximate and len(problem) >= FEWEST_FOR_ROUGH_SCANS
    kind = (str(dtype), problem.overlay is not None, rough, solving, approximate)
    if kind not in _compiled:
        tiny = _tiny_problem(dtype, problem.overlay is not None)
        in_background(lambda: _run_kernels(tiny, rough, solving, approximate), check_cancel)
        _compiled.add(kind)


def _tiny_problem(dtype: np.dtype | None, overlaid: bool) -> Problem:
    eye = np.eye(2, dtype=np.float32 if dtype is None else dtype)
    costs: Costs = EmbeddingCosts(eye, "cosine", None) if dtype is None else StoredCosts(eye)
    codes = np.arange(2, dtype=np.int32)
    return Problem(costs, Overlay.of(Exclusions(codes, codes)) if overlaid else None)


def _run_kernels(problem: Problem, rough: bool, solving: bool, approximate: bool) -> None:
    from miner.mining.approximate.solve import solve as solve_approximately
    from miner.mining.auction.bidding import bid
    from miner.mining.auction.graph import Graph
    from miner.mining.auction.paths import augment
    from miner.mining.auction.scan import Scanner
    from miner.mining.auction.solve import solve

    rows = np.arange(2)
    scanner = Scanner(problem, never_cancel, Picture(rows).add_rows)
    for kind in {False, rough}:
        cells = scanner.scan(rows, np.zeros(2), 2, 0.0, columns=True, rough=kind)
    if approximate:
        warm = solve_approximately(problem, None, never_cancel)[1]
        Graph(warm.starts, warm.columns, warm.costs).halved(warm.prices, rows)
    elif solving:
        graph = Graph.empty(2).joined(cells, columns=True)
        bid(graph, np.zeros(2), np.full(2, -1), 1.0, 0, 10, never_cancel)
        augment(graph, np.zeros(2), np.full(2, -1), never_cancel)
        solve(problem, None, never_cancel)
