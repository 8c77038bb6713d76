from functools import partial

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save
from scipy.optimize import linear_sum_assignment

from miner.errors import InputError
from miner.mining.errors import Infeasible
from miner.mining.pair_miner import PairMiner
from tests.mining.checks import (
    Cancelled,
    allowed_costs,
    cancel_at,
    check_mined_optimally,
    check_rules,
    clustered,
    exact_costs,
    mask,
    scipy_total,
    unordered,
)

SIZES = [2, 3, 5, 9, 21] * 8


def refreshed(labels, embeddings, **options):
    miner = PairMiner(labels, **options)
    miner.refresh(embeddings)
    return miner


def lopsided_head(rows, columns):
    return torch.sigmoid(rows[:, :1] - rows @ columns.T)


@pytest.mark.parametrize("solver", ["auto", "auction"])
@pytest.mark.parametrize(("mode", "hardness"), [("lap", 1), ("lap", 0.6), ("lap", 0), ("random", 1)])
@pytest.mark.parametrize("seed", range(6))
def test_rules_hold_until_exhaustion(solver, mode, hardness, seed):
    rng = np.random.default_rng(seed)
    labels, embeddings = clustered([2, 3, *rng.integers(1, 12, seed)], seed)
    miner = refreshed(labels, embeddings, mode=mode, hardness=hardness, solver=solver, seed=seed)
    costs, seen = exact_costs(embeddings), set()
    for _ in range(len(labels) + 1):
        try:
            pairs = miner.next_epoch()
        except Infeasible:
            break
        check_rules(labels, pairs)
        assert pairs.mode == mode
        assert pairs.matching_costs == pytest.approx(costs[tuple(pairs.matching.T)], abs=1e-6)
        assert pairs.different_costs == pytest.approx(costs[tuple(pairs.different.T)], abs=1e-6)
        assert mode == "random" or not seen & unordered(pairs)
        seen |= unordered(pairs)
    else:
        assert mode == "random"
    miner.refresh(embeddings)
    check_rules(labels, miner.next_epoch())


@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize(
    ("sizes", "spread"),
    [(SIZES, 0.6), ([50] * 6, 0.05), ([60] * 5, 0), ([148] + [4] * 38, 0.6), ([150] + [5] * 30, 0.6)],
    ids=["plain", "tight clusters", "duplicates", "nearly half", "half"],
)
def test_every_epoch_is_optimal(scanner, metric, sizes, spread):
    labels, embeddings = clustered(sizes, spread=spread)
    miner, cost = refreshed(labels, embeddings, hardness=1, cost=metric), allowed_costs(labels, embeddings, metric)
    for _ in range(3):
        pairs = miner.next_epoch()
        check_mined_optimally(cost, pairs)
        assert pairs.solver == "auction"
        assert pairs.gap < 1e-6 * len(labels)
        mask(cost, pairs)


def test_collapsed_embeddings(scanner):
    labels, embeddings = clustered(SIZES)
    for metric in ("cosine", "l2"):
        for hardness in (1, 0.5):
            pairs = refreshed(labels, 1 + 1e-4 * embeddings, hardness=hardness, cost=metric).next_epoch()
            check_rules(labels, pairs)
            assert pairs.scans < 10


def test_infeasible_exactly_when_no_assignment_is_left(scanner):
    labels, embeddings = clustered([4] * 5)
    miner, cost = refreshed(labels, embeddings, hardness=1, solver="auction"), allowed_costs(labels, embeddings)
    while scipy_total(cost) < np.inf:
        check_mined_optimally(cost, pairs := miner.next_epoch())
        mask(cost, pairs)
    with pytest.raises(Infeasible, match="refresh"):
        miner.next_epoch()


@pytest.mark.parametrize("cost", ["cosine", "l2", lopsided_head])
def test_all_solvers_see_the_same_noise(scanner, cost):
    labels, embeddings = clustered([3] * 50, width=4)
    auction, dense = (
        refreshed(labels, embeddings, cost=cost, solver=solver, hardness=0.6) for solver in ("auction", "lapjv")
    )
    for _ in range(3):
        assert np.array_equal(auction.next_epoch().different, dense.next_epoch().different)


def test_later_epochs_reuse_the_first_scan():
    miner = refreshed(*clustered([4] * 500))
    assert miner.next_epoch().scans >= 1
    assert miner.next_epoch().scans < 0.5


def test_live_changes_match_a_cold_solve():
    labels, embeddings = clustered(SIZES)
    miner, cost = refreshed(labels, embeddings, hardness=0.3), exact_costs(embeddings)
    mask(cost, miner.next_epoch())
    miner.hardness = 1
    for current in (labels, labels // 2, labels):  # Merging forbids cells, and undoing it allows them again.
        miner.relabel(current)
        pairs = miner.next_epoch()
        check_rules(current, pairs)
        check_mined_optimally(np.where(current[:, None] == current, np.inf, cost), pairs)
        mask(cost, pairs)


@pytest.mark.parametrize("solver", ["auction", "lapjv"])
def test_updates_renew_the_costs_under_the_same_mask(solver):
    labels, first = clustered(SIZES)
    miner, used = refreshed(labels, first, solver=solver), np.zeros((len(labels),) * 2)
    pairs = miner.next_epoch()
    assert pairs.source == "pass"
    embeddings, rng = first.copy(), np.random.default_rng(0)
    for moved in (np.arange(len(labels)), np.arange(0, len(labels), 3), np.arange(0)):
        mask(used, pairs)
        embeddings[moved] += 0.3 * rng.normal(size=embeddings[moved].shape)
        miner.update(moved, embeddings[moved])
        pairs = miner.next_epoch()
        assert pairs.source == "batches"
        check_rules(labels, pairs)
        check_mined_optimally(allowed_costs(labels, embeddings) + used, pairs)
    assert miner.refreshes == 1
    assert np.array_equal(miner.embeddings, first.astype(np.float32))
    miner.refresh(first)
    pairs = miner.next_epoch()
    assert pairs.source == "pass"
    check_mined_optimally(allowed_costs(labels, first), pairs)


@pytest.mark.parametrize("kind", ["function", "matrix", "another width"])
def test_updates_leave_other_costs_alone(kind):
    labels, embeddings = clustered(SIZES)
    updated, plain = (PairMiner(labels, cost=lopsided_head if kind == "function" else "cosine") for _ in range(2))
    for miner in (updated, plain):
        miner.refresh(embeddings, costs=exact_costs(embeddings) if kind == "matrix" else None)
    updated.update(np.arange(50), -embeddings[:50, : 3 if kind == "another width" else None])
    pairs = updated.next_epoch()
    assert pairs.source == "pass"
    assert np.array_equal(pairs.different, plain.next_epoch().different)


def test_random_costs_are_those_of_impostors_under_the_costs_mined():
    labels = np.arange(60) // 20
    miner = refreshed(labels, np.eye(3)[labels])
    assert set(miner.next_epoch().random_costs) == {0.5}
    miner.update(np.arange(60), np.eye(3)[labels] - 1 / 3)
    random_costs = miner.next_epoch().random_costs
    assert len(random_costs) > 30
    assert random_costs == pytest.approx(0.75)


def test_random_epochs_leave_the_mask_alone():
    labels, embeddings = clustered([2, 2])
    miner = refreshed(labels, embeddings, mode="random")
    for _ in range(5):
        miner.next_epoch()
    miner.mode = "lap"
    assert miner.next_epoch().mode == "lap"


@pytest.mark.parametrize("scale", [1e-3, 1.0])
def test_hardness_moves_the_median_rank_geometrically(scale):
    labels, embeddings = clustered([4] * 300, width=32)
    embeddings = embeddings * scale**0.5 + (scale < 1)  # Crowds the costs into a narrow range.
    cost = allowed_costs(labels, embeddings)

    def median_rank(hardness):
        a, b = refreshed(labels, embeddings, hardness=hardness).next_epoch().different.T
        return np.median(1 + (cost < cost[a, b][:, None]).sum(axis=1))

    ranks = np.array([median_rank(hardness) for hardness in np.linspace(0, 1, 5)])
    assert ranks[0] == pytest.approx(600, rel=0.15)
    assert np.abs(np.log(ranks / np.geomspace(600, ranks[-1], 5))).max() < np.log(1.6)


def test_seed_and_refresh_change_the_noise():
    labels, embeddings = clustered(SIZES)
    first, again, other = (refreshed(labels, embeddings, seed=seed, hardness=0.6) for seed in (0, 0, 1))
    pairs = first.next_epoch()
    assert np.array_equal(pairs.different, again.next_epoch().different)
    first.refresh(embeddings)
    for miner in (first, other):
        assert len(unordered(pairs) & unordered(miner.next_epoch())) < len(labels) / 3


@pytest.mark.parametrize("cost", ["cosine", lopsided_head])
@pytest.mark.parametrize("sizes", [SIZES, [300] + [4] * 30], ids=["plain", "dominant"])
def test_restored_miner_goes_on_exactly(cost, sizes):
    labels, embeddings = clustered(sizes, spread=0)  # All ties, so the pairs depend on the solver's state.
    miner = refreshed(labels, embeddings, cost=cost, hardness=1, seed=5)
    miner.next_epoch()
    miner.update([3], -embeddings[[3]])
    restored = PairMiner(labels, cost=cost)
    restored.load_state_dict(load(save(miner.state_dict())))
    for epoch in range(3):
        if epoch == 2:
            miner.refresh()
            restored.refresh()
        expected, pairs = miner.next_epoch(), restored.next_epoch()
        assert np.array_equal(pairs.different, expected.different)
        assert np.array_equal(pairs.matching, expected.matching)


def test_foreign_state_is_refused():
    state = refreshed(*clustered([2, 2])).state_dict()
    with pytest.raises(InputError, match="state is for 4 labels"):
        PairMiner([0, 0, 1, 1, 1]).load_state_dict(state)
    with pytest.raises(InputError, match="another kind of cost"):
        PairMiner([0, 0, 1, 1], cost=lopsided_head).load_state_dict(state)
    with pytest.raises(InputError, match="lacks"):
        PairMiner([0, 0, 1, 1]).load_state_dict({})


def test_cancelling_leaves_the_miner_as_it_was():
    labels, embeddings = clustered(SIZES)
    miner, unbroken = refreshed(labels, embeddings), refreshed(labels, embeddings)
    for _ in range(2):
        expected = unbroken.next_epoch()
        for call in (1, 3, 5):
            with pytest.raises(Cancelled):
                miner.next_epoch(cancel_at(call))
        pairs = miner.next_epoch()
        assert np.array_equal(pairs.different, expected.different)
        assert np.array_equal(pairs.matching, expected.matching)


@pytest.mark.parametrize("solver", ["auction", "lapjv"])
def test_solve_past_its_budget_gives_random_pairs(solver):
    labels, embeddings = clustered(SIZES)
    miner = refreshed(labels, embeddings, hardness=1, solver=solver, time_budget=1e-9)
    pairs = miner.next_epoch()
    check_rules(labels, pairs)
    assert (pairs.mode, pairs.solver, miner.mode) == ("random", "random", "lap")
    assert "time budget" in pairs.fallback
    miner.time_budget = None
    pairs = miner.next_epoch()
    check_mined_optimally(allowed_costs(labels, embeddings), pairs)
    assert pairs.fallback is None


def test_cost_function_is_evaluated_once_a_refresh():
    labels, embeddings = clustered(SIZES, width=4)
    cells = []

    def head(rows, columns):
        cells.append(len(rows) * len(columns))
        return lopsided_head(rows, columns)

    miner = refreshed(labels, embeddings, cost=head, hardness=1)
    cost = lopsided_head(*[torch.tensor(embeddings)] * 2).double().numpy()
    cost[labels[:, None] == labels] = np.inf
    for _ in range(3):
        pairs = miner.next_epoch()
        assert pairs.different_costs.sum() == pytest.approx(scipy_total(cost), abs=1e-3)
        mask(cost, pairs)
    miner.survey()
    assert sum(cells) == len(labels) ** 2


def test_cost_function_covers_images_that_join_later():
    labels, embeddings = clustered([3] * 10, width=4)
    miner = refreshed(np.where(labels < 4, -1, labels), embeddings, cost=lopsided_head, unknown=-1)
    assert miner.state_dict()["matrix"].shape == (18, 18)
    cost, first = lopsided_head(*[torch.tensor(embeddings)] * 2).numpy(), miner.next_epoch()
    miner.relabel(labels)
    second = miner.next_epoch()
    assert len(second.different) == 30
    assert not unordered(first) & unordered(second)
    for pairs in (first, second):
        assert pairs.different_costs == pytest.approx(cost[tuple(pairs.different.T)], abs=1e-6)


def test_user_precision_settings_do_not_reach_the_scan(scanner, request):
    matmul = torch.backends.mkldnn.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    matmul.fp32_precision = "bf16"
    labels, embeddings = clustered(SIZES)
    with torch.autocast("cpu"):
        pairs = refreshed(labels, embeddings, hardness=1).next_epoch()
    check_mined_optimally(allowed_costs(labels, embeddings), pairs)


@pytest.mark.parametrize("width", [0.2, 1.0, 10.0])
def test_the_hardness_of_a_noise_mines_as_that_noise_does(width):
    rng = np.random.default_rng(0)
    embeddings = rng.normal(size=(1000, 16))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    labels, costs = np.arange(1000) // 2, (1 - embeddings @ embeddings.T) / 2
    noisy = np.where(labels[:, None] == labels, np.inf, costs + rng.uniform(0, width, costs.shape))
    pair_miner = PairMiner(labels)
    pair_miner.refresh(embeddings)
    pair_miner.hardness = pair_miner.hardness_of_noise(width)
    expected = costs[linear_sum_assignment(noisy)].mean()
    assert pair_miner.next_epoch().different_costs.mean() == pytest.approx(expected, rel=0.04)


@pytest.mark.parametrize("hardness", [0.7, 1])
@pytest.mark.parametrize("metric", ["cosine", "l2"])
@pytest.mark.parametrize("spread", [0.01, 0.6])
def test_rough_first_scans_still_end_at_the_optimum(monkeypatch, spread, metric, hardness):
    from miner.mining.auction import solve

    labels, embeddings = clustered([20] * 30, spread=spread)
    totals = []
    for fewest in (0, 10**9):
        monkeypatch.setattr(solve, "FEWEST_FOR_ROUGH_SCANS", fewest)
        pair_miner = PairMiner(labels, hardness, cost=metric)
        pair_miner.refresh(embeddings)
        pairs = pair_miner.next_epoch()
        totals.append(pairs.different_costs.sum(dtype=float))
    assert totals[0] == pytest.approx(totals[1], abs=pairs.gap)
