import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

from miner.errors import InputError
from miner.mining import dense
from miner.mining.assignment import SOLVERS, assign
from miner.mining.duals import lapjv
from miner.mining.errors import Infeasible
from tests.mining.checks import (
    Cancelled,
    allowed_costs,
    brute_force_total,
    cancel_at,
    check_optimal,
    clustered,
    scipy_total,
)


def forbid(cost, where, value=np.inf):
    return np.where(where & ~np.eye(len(cost), dtype=bool), value, cost)


def distances(rng, size, share=0.0):
    """Costs of clustered embeddings, one identity holding this share of them."""
    large = int(share * size)
    return allowed_costs(*clustered([large] + [1] * (size - large), seed=rng.integers(100), width=8))


def duplicates(rng, size, jitter):
    points = rng.normal(size=(1 + size // 60, 4))[rng.integers(1 + size // 60, size=(2, size))]
    points += jitter * rng.normal(size=points.shape)
    return np.linalg.norm(points[0, :, None] - points[1], axis=2)


FAMILIES = {
    "uniform": lambda rng, n: rng.random((n, n)),
    "float32": lambda rng, n: rng.random((n, n), np.float32),
    "constant": lambda rng, n: np.full((n, n), 0.7),
    "zeros": lambda rng, n: np.zeros((n, n)),
    "few values": lambda rng, n: rng.integers(4, size=(n, n)),
    "mass ties": lambda rng, n: np.where(rng.random((n, n)) < 1 / n, rng.random((n, n)), 1),
    "saturated": lambda rng, n: 1 / (1 + np.exp(20 - 100 * distances(rng, n).clip(0, 1), dtype=np.float32)),
    "duplicates": lambda rng, n: duplicates(rng, n, 0),
    "near duplicates": lambda rng, n: duplicates(rng, n, 1e-9),
    "hubs": lambda rng, n: rng.random((n, n)) + 30 * rng.normal(size=n),
    "additive": lambda rng, n: rng.random((n, 1)) + rng.random(n),
    "products": lambda rng, n: np.outer(np.arange(n), np.arange(n)),
    "line": lambda rng, n: np.abs(rng.random((n, 1)) - rng.normal(size=n)),
    "negative": lambda rng, n: -1000 * rng.random((n, n)),
    "huge": lambda rng, n: 1e300 * rng.normal(size=(n, n)),
    "tiny": lambda rng, n: 1e-300 * rng.random((n, n)),
    "offset": lambda rng, n: 1e6 + 1e-3 * rng.random((n, n)),
    "many scales": lambda rng, n: 10 ** rng.uniform(-30, 30, (n, n)),
    "sparse": lambda rng, n: forbid(rng.random((n, n)), rng.random((n, n)) > 3 / n),
    "triangle": lambda rng, n: forbid(rng.random((n, n)), np.tri(n, dtype=bool)),
    "large identity": lambda rng, n: distances(rng, n, 0.49),
    "periodic": lambda rng, n: rng.random((n, n)) + (np.arange(n) % 64 != np.arange(n)[:, None] % 63),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("solver", "size"), [("auction", 3), ("auction", 40), ("auction", 330), ("auto", 40)])
def test_total_is_scipys(family, solver, size):
    cost = FAMILIES[family](np.random.default_rng(size), size)
    before = cost.copy()
    check_optimal(cost, assign(cost, solver), scipy_total(cost))
    assert np.array_equal(cost, before)


@pytest.mark.parametrize("family", ["float32", "mass ties", "periodic"])
def test_matrix_read_by_several_threads(family):
    cost = FAMILIES[family](np.random.default_rng(0), 1500)
    result = assign(cost)
    check_optimal(cost, result, scipy_total(cost))
    assert result.solver == "auction"
    assert np.array_equal(assign(cost).columns, result.columns)


@pytest.mark.parametrize("solver", SOLVERS)
def test_total_is_brute_forces(solver):
    rng = np.random.default_rng(1)
    for size in rng.integers(1, 7, 200):
        cost = rng.normal(size=(size, size)).round(rng.integers(3))
        cost[rng.random(cost.shape) < rng.random()] = np.inf
        if (best := brute_force_total(cost)) == np.inf:
            with pytest.raises(Infeasible):
                assign(cost, solver)
        else:
            check_optimal(cost, assign(cost, solver), best)


@pytest.mark.parametrize("solver", SOLVERS)
def test_worked_example_runs_to_exhaustion(solver):
    cost = np.full((5, 5), np.inf)
    a, b = np.triu_indices(5, 1)
    cost[a, b] = cost[b, a] = [0.2, 0.3, 0.1, 0.15, 0.35, 0.12, 0.37, 0.1, 0.15, 0.08]
    totals = []
    with pytest.raises(Infeasible):
        for _ in range(3):
            result = assign(cost, solver)
            totals.append(result.total)
            cost[np.arange(5), result.columns] = cost[result.columns, np.arange(5)] = np.inf
    assert totals[0] == pytest.approx(0.72)


@pytest.mark.parametrize("solver", SOLVERS)
def test_empty_matrix(solver):
    result = assign(np.empty((0, 0)), solver)
    assert (result.columns.shape, result.total, result.gap) == ((0,), 0, 0)


@pytest.mark.parametrize("stand_in", [1e9, 1e30, np.finfo(np.float64).max])
@pytest.mark.parametrize("share", [0.1, 0.97])
@pytest.mark.parametrize(("solver", "size"), [("auction", 300), ("auto", 60)])
def test_stand_in_for_infinity_does_not_loosen_the_result(stand_in, share, solver, size):
    rng = np.random.default_rng(2)
    real = forbid(rng.random((size, size)), rng.random((size, size)) < share)
    check_optimal(real, assign(np.minimum(real, stand_in), solver), scipy_total(real))


@pytest.mark.parametrize("solver", SOLVERS)
def test_float64_keeps_its_precision(solver):
    detail = np.random.default_rng(3).random((80, 80))
    columns = assign(1 + 1e-9 * detail, solver).columns
    assert detail[np.arange(80), columns].sum() == pytest.approx(scipy_total(detail), abs=1e-4)


@pytest.mark.parametrize("blocked", [np.s_[5, :], np.s_[:, 5], np.s_[:151, :150], np.s_[:3, 2:], np.s_[:, :]])
def test_infeasible(blocked):
    cost = np.random.default_rng(4).random((300, 300))
    cost[blocked] = np.inf
    with pytest.raises(Infeasible, match="no assignment"):
        assign(cost)


def test_infeasible_by_one_cell_of_a_triangle():
    cost = FAMILIES["triangle"](np.random.default_rng(4), 700)
    cost[350, 350] = np.inf
    with pytest.raises(Infeasible):
        assign(cost)


@pytest.mark.parametrize("solver", ["auction", "lapjv"])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize(("size", "column"), [(4, 3), (1100, 7), (1100, 1099)])
def test_invalid_cell(solver, value, size, column):
    cost = np.ones((size, size), np.float32)
    cost[size - 1, column] = value
    with pytest.raises(InputError, match="NaN") as error:
        assign(cost, solver)
    assert not isinstance(error.value, Infeasible)


@pytest.mark.parametrize("cost", [np.ones((2, 3)), np.ones(4), 1.0, [[1, 2], [3]], [["a"]], np.ones((2, 2), complex)])
def test_bad_matrix(cost):
    with pytest.raises(InputError, match="cost"):
        assign(cost)


def test_unknown_solver():
    with pytest.raises(InputError, match="solver"):
        assign(np.ones((2, 2)), "fastest")


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda cost: np.repeat(cost, 2, axis=1)[:, ::2],
        lambda cost: cost.astype(">f4"),
        lambda cost: cost.astype(np.uint8),
        lambda cost: torch.tensor(cost, dtype=torch.bfloat16, requires_grad=True),
    ],
)
def test_kinds_of_input(convert):
    cost = np.random.default_rng(5).integers(200, size=(30, 30)).astype(float)
    check_optimal(cost, assign(convert(cost), "auction"), scipy_total(cost))


def test_auto_keeps_lapjv_for_small_matrices_without_near_ties(monkeypatch):
    cost = np.random.default_rng(6).random((20, 20), np.float32)
    assert assign(cost).solver == ("lapjv" if dense.has_lapjv() else "scipy")
    assert assign(cost.round(1) + 1e-6 * cost).solver == "scipy"
    monkeypatch.setattr(dense, "has_lapjv", lambda: False)
    assert assign(cost, "lapjv").solver == "scipy"


def test_lapjv_is_spared_costs_that_would_never_let_it_finish():
    rng = np.random.default_rng(0)
    for _ in range(50):
        cost = (FAMILIES["line"](rng, 30) + 100 * rng.normal(size=(30, 1))).T
        check_optimal(cost, assign(cost, "lapjv"), scipy_total(cost))


def test_large_lapjv_runs_in_a_child_that_is_ended():
    cost = distances(np.random.default_rng(7), 250)
    children = set(psutil.Process().children())
    result = assign(cost, "lapjv")
    check_optimal(cost, result, scipy_total(cost))
    assert result.solver == ("lapjv" if dense.has_lapjv() else "scipy")
    with pytest.raises(Cancelled):
        assign(cost, "lapjv", checkpoint=cancel_at(2))
    cost[3] = np.inf
    with pytest.raises(Infeasible):
        assign(cost, "lapjv")
    assert set(psutil.Process().children()) <= children


def test_lapjv_is_refused_where_it_would_not_fit():
    with pytest.raises(InputError, match=r"GB for a 2,000,000 x 2,000,000 matrix"):
        assign(np.broadcast_to(np.float32(1), (2_000_000, 2_000_000)), "lapjv")


def test_solves_in_several_threads_at_once():
    costs = np.random.default_rng(8).random((4, 300, 300))
    with ThreadPoolExecutor(4) as pool:
        for cost, result in zip(costs, pool.map(assign, costs), strict=True):
            check_optimal(cost, result, scipy_total(cost))


def test_importing_loads_nothing_heavy():
    code = "import sys, miner.mining.pair_miner; print(*{'torch', 'numba', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("convert", [lambda cost: cost, list, np.transpose], ids=["array", "rows", "transposed"])
def test_masked_cells_are_forbidden(solver, convert):
    cost = np.ma.masked_array([[0, 5, 9], [5, 0, 1], [9, 1, 0]], mask=np.eye(3))
    result = assign(convert(cost), solver)
    assert result.total == 15 and (result.columns != np.arange(3)).all()
    cost[1] = np.ma.masked
    with pytest.raises(Infeasible):
        assign(convert(cost), solver)


def check_duals(cost, best):
    columns, rows, (total, u, v) = lapjv(cost)
    assert columns.dtype == rows.dtype == np.int32 and type(total) is float
    assert rows[columns].tolist() == list(range(len(cost)))
    chosen = cost[np.arange(len(cost)), columns].astype(np.float64)
    assert (u[:, None] + v <= cost).all() and (cost - u[:, None] - v >= 0).all()
    allowed = 1e-6 * np.ptp(chosen) + 1e-14 * np.abs([chosen, u, v]).max()
    assert (chosen - u - v[columns]).max() <= allowed
    assert total == chosen.sum() and abs(total - best) <= len(cost) * allowed


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("size", [3, 330])
def test_lapjv_gives_duals_that_are_feasible_everywhere_and_tight_where_chosen(family, size):
    cost = FAMILIES[family](np.random.default_rng(size), size)
    check_duals(cost, scipy_total(cost))


def test_lapjv_returns_what_the_package_does():
    package = pytest.importorskip("lapjv")
    cost = np.random.default_rng(9).random((60, 60), np.float32)
    ours, theirs = (solve(cost_matrix=cost, verbose=False, force_doubles=True) for solve in (lapjv, package.lapjv))
    np.testing.assert_array_equal(ours[:2], theirs[:2], strict=True)
    assert ours[2][0] == pytest.approx(theirs[2][0])


def test_lapjv_at_the_edges():
    assert lapjv(np.empty((0, 0)))[2][0] == 0
    assert lapjv([[7]])[2][0] == 7
    with pytest.raises(Infeasible):
        lapjv([[np.inf, 1], [np.inf, 2]])
    with pytest.raises(InputError, match="NaN"):
        lapjv([[np.nan, 1], [1, 2]])
