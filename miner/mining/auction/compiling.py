"""Compiles the kernels ahead of a solve, so that the wait can be cancelled and is not counted against it."""

import numpy as np

from miner.mining.cancelling import CancelCheck, in_background, never_cancel
from miner.mining.participants import Exclusions
from miner.mining.problem import Overlay, Problem
from miner.mining.sources import Costs, EmbeddingCosts, StoredCosts

_compiled: set[tuple[object, ...]] = set()


def compile_for(problem: Problem, check_cancel: CancelCheck, *, solving: bool) -> None:
    """Readies the kernels that scan this kind of problem, and with `solving` the others too."""
    dtype = problem.costs.matrix.dtype if isinstance(problem.costs, StoredCosts) else None
    kind = (str(dtype), problem.overlay is not None, solving)
    if kind not in _compiled:
        in_background(lambda: _run_kernels(_tiny_problem(dtype, problem.overlay is not None), solving), check_cancel)
        _compiled.add(kind)


def _tiny_problem(dtype: np.dtype | None, overlaid: bool) -> Problem:
    eye = np.eye(2, dtype=np.float32 if dtype is None else dtype)
    costs: Costs = EmbeddingCosts(eye, "cosine", None) if dtype is None else StoredCosts(eye)
    codes = np.arange(2, dtype=np.int32)
    return Problem(costs, Overlay.of(Exclusions(codes, codes)) if overlaid else None)


def _run_kernels(problem: Problem, solving: bool) -> None:
    from miner.mining.auction.bidding import bid
    from miner.mining.auction.graph import Graph
    from miner.mining.auction.paths import augment
    from miner.mining.auction.scan import Scanner
    from miner.mining.auction.solve import solve

    cells = Scanner(problem, never_cancel).scan(np.arange(2), np.zeros(2), 2, 0.0, columns=True)
    if solving:
        graph = Graph.empty(2).joined(cells, columns=True)
        bid(graph, np.zeros(2), np.full(2, -1), 1.0, 0, 10, never_cancel)
        augment(graph, np.zeros(2), np.full(2, -1), never_cancel)
        solve(problem, None, never_cancel)
