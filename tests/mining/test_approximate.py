"""Mining from a clustered search. Most tests lower the size at which it starts, so that SciPy can check them."""

import os
import subprocess
import sys

import numpy as np
import pytest

from miner import Infeasible, PairMiner
from miner.mining import assignment, neighbours
from miner.mining.approximate import search
from miner.mining.costs import unit_rows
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


@pytest.fixture
def small(monkeypatch):
    """Approximates from 100 images on, and searches at most about half of a test's images."""
    monkeypatch.setattr(assignment, "MOST_EXACT_ON_CPU", 100)
    monkeypatch.setattr(search, "_WIDTHS", [100, 200, 400, 800])


def clips(count=900):
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(count), rng.integers(10, 150, count))[:count]
    return labels, rng.normal(size=(count, 32))[labels] + 0.02 * rng.normal(size=(count, 32))


def collapsed():
    labels, embeddings = clustered([5] * 300)
    return labels, 1 + 0.01 * embeddings


DATA = {
    "spread": lambda: clustered([5] * 300),
    "odd width": lambda: clustered([5] * 300, width=13),
    "hubs": lambda: (clustered([5] * 300)[0], clustered([5] * 300)[1] + 1),
    "large identity": lambda: clustered([700] + [4] * 200),
    "clips": clips,
    "collapsed": collapsed,
}


def mined(labels, embeddings, **options):
    pair_miner = PairMiner(labels, **options)
    pair_miner.refresh(embeddings)
    return pair_miner


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("metric", ["cosine", "l2"])
def test_pairs_are_nearly_optimal_and_the_estimate_says_how_nearly(small, data, metric):
    labels, embeddings = DATA[data]()
    cost, pairs = allowed_costs(labels, embeddings, metric), mined(labels, embeddings, cost=metric).next_epoch()
    check_rules(labels, pairs)
    best, random = scipy_total(cost), cost[np.isfinite(cost)].mean() * len(cost)
    loss = cost[tuple(pairs.different.T)].sum() - best
    assert (pairs.solver, pairs.gap) == ("approximate", np.inf)
    assert loss <= 0.01 * (random - best)
    assert loss / 2 <= pairs.estimated_gap <= 0.04 * (random - best)


def test_the_estimate_shows_a_poor_search(small, monkeypatch):
    monkeypatch.setattr(search, "_WIDTHS", [1])
    labels, embeddings = clustered([5] * 300, width=64)
    cost, pairs = allowed_costs(labels, embeddings), mined(labels, embeddings).next_epoch()
    loss = cost[tuple(pairs.different.T)].sum() - scipy_total(cost)
    assert loss > 0.01 * len(cost)
    assert loss / 2 < pairs.estimated_gap < 3 * loss


@pytest.mark.parametrize("hardness", [0, 0.5, 1])
@pytest.mark.parametrize("sizes", [[4] * 250, [500] + [5] * 100, [900] + [5] * 60, [500, 500]])
def test_every_rule_holds(small, sizes, hardness):
    labels, embeddings = clustered(sizes)
    groups = np.random.default_rng(0).integers(20, size=len(labels))
    pair_miner, seen = mined(labels, embeddings, hardness=hardness, groups=groups), set()
    for _ in range(4):
        pairs = pair_miner.next_epoch()
        check_rules(labels, pairs)
        assert pairs.solver == "approximate"
        assert (groups[pairs.different[:, 0]] != groups[pairs.different[:, 1]]).all()
        assert not seen & unordered(pairs)
        seen |= unordered(pairs)


def test_later_epochs_search_again_once_their_cells_are_used(small):
    labels, embeddings = clustered([4] * 150)
    cost, pair_miner = allowed_costs(labels, embeddings), mined(labels, embeddings)
    for _ in range(30):
        mask(cost, pair_miner.next_epoch())
    best, random = scipy_total(cost), cost[np.isfinite(cost)].mean() * len(cost)
    assert cost[tuple(pair_miner.next_epoch().different.T)].sum() - best <= 0.01 * (random - best)


def test_exhaustion_is_proven(small):
    labels, embeddings = clustered([51, 51])
    cost, pair_miner = allowed_costs(labels, embeddings), mined(labels, embeddings)
    while scipy_total(cost) < np.inf:
        mask(cost, pair_miner.next_epoch())
    with pytest.raises(Infeasible, match="call refresh"):
        pair_miner.next_epoch()


def test_equal_embeddings_are_paired(small):
    labels = np.arange(3000) // 3
    pairs = mined(labels, np.ones((3000, 8))).next_epoch()
    check_rules(labels, pairs)
    assert pairs.estimated_gap < 1e-4


@pytest.mark.parametrize("hardness", [0, 0.3, 0.7])
def test_hardness_means_the_same_rank_as_in_an_exact_solve(small, hardness):
    labels, embeddings = clustered([4] * 750)
    cost = allowed_costs(labels, embeddings)

    def median_rank(solver):
        a, b = mined(labels, embeddings, hardness=hardness, solver=solver).next_epoch().different.T
        return np.median(1 + (cost[a] < cost[a, b, None]).sum(axis=1))

    assert median_rank("auto") == pytest.approx(median_rank("auction"), rel=0.2)


def test_a_survey_spares_the_search_and_changes_no_pair(small):
    labels, embeddings = clustered([5] * 300)
    surveyed, plain = mined(labels, embeddings), mined(labels, embeddings).next_epoch()
    survey, pairs = surveyed.survey(), surveyed.next_epoch()
    assert np.array_equal(pairs.different, plain.different)
    assert pairs.scans < plain.scans

    cost, exact = allowed_costs(labels, embeddings), mined(labels, embeddings, solver="auction").survey()
    assert survey.approximate and not exact.approximate
    assert np.allclose(np.take_along_axis(cost, survey.nearest, axis=1), survey.nearest_costs, atol=1e-6)
    assert (np.diff(survey.nearest_costs) >= 0).all()
    assert (survey.nearest[:, :, None] == exact.nearest[:, None]).any(axis=2).mean() > 0.85
    assert np.allclose(survey.picture, exact.picture, atol=1e-6)  # At this size the sample is everything.


@pytest.mark.parametrize("hardness", [0.2, 1])
def test_a_saved_state_and_a_cancelled_solve_go_on_with_the_same_pairs(small, hardness):
    labels, embeddings = clustered([5] * 300)
    pair_miner, resumed = mined(labels, embeddings, hardness=hardness), PairMiner(labels)
    pair_miner.next_epoch()
    resumed.load_state_dict(pair_miner.state_dict())
    with pytest.raises(Cancelled):
        resumed.next_epoch(cancel_at(3))
    assert np.array_equal(resumed.next_epoch().different, pair_miner.next_epoch().different)


def test_the_auction_stays_exact_even_from_an_approximate_state(small):
    labels, embeddings = clustered([5] * 100)
    cost, pair_miner = allowed_costs(labels, embeddings), mined(labels, embeddings)
    mask(cost, pair_miner.next_epoch())
    exact = PairMiner(labels, solver="auction")
    exact.load_state_dict(pair_miner.state_dict())
    pairs = exact.next_epoch()
    assert (pairs.solver, pairs.estimated_gap) == ("auction", None) and pairs.gap < 1e-3
    check_mined_optimally(cost, pairs)


def test_by_default_it_starts_past_20000_images_and_reads_few_costs():
    labels, embeddings = clustered([3] * 6667, width=8)
    pairs = mined(labels, embeddings).next_epoch()
    check_rules(labels, pairs)
    assert pairs.solver == "approximate" and pairs.scans < 0.25


@pytest.mark.parametrize(("most_exact", "least_recall"), [(10**9, 1), (0, 0.93)])
def test_nearest_neighbours(monkeypatch, most_exact, least_recall):
    monkeypatch.setattr(neighbours, "MOST_EXACT_CELLS", most_exact)
    units = unit_rows(clustered([5] * 1000)[1])
    indices, cosines = neighbours.nearest_neighbours(units[:2000], units[2000:], 5)
    true = units[:2000] @ units[2000:].T
    assert np.allclose(np.take_along_axis(true, indices, axis=1), cosines, atol=1e-5)
    assert (np.diff(cosines) <= 0).all()
    assert (cosines >= np.sort(true)[:, -5:-4] - 1e-5).mean() >= least_recall


def test_too_few_points_leave_padding():
    indices, cosines = neighbours.nearest_neighbours(np.eye(2, dtype=np.float32), np.eye(2, dtype=np.float32)[:1], 2)
    assert indices.tolist() == [[0, -1], [0, -1]] and cosines.tolist() == [[1, -np.inf], [0, -np.inf]]


def check_products():
    from miner.mining.compiled.product import as_panels, blank_block, centre_of, multiply_block, pack

    rng = np.random.default_rng(0)
    for embeddings in (rng.normal(size=(70, 131)), rng.choice([-1.0, 1.0], (70, 64)), np.eye(70) + 5):
        units, true, rows = unit_rows(embeddings), exact_costs(embeddings), rng.permutation(70)[:17]
        for rough, lower_bounds, below, above in (
            (False, False, 1e-6, 1e-6),
            (True, False, 0.01, 0.01),
            (True, True, 0.04, 1e-6),
        ):
            packed = pack(units, centre_of(units), rough=rough, lower_bounds=lower_bounds)
            block = blank_block(17, len(panels := as_panels(packed)))
            multiply_block(packed, rows, panels, False, block)
            errors = block[:17, :70] - true[rows]
            assert -below <= errors.min() and errors.max() <= above


def test_products_are_close_and_lower_bounds_hold():
    check_products()


@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"])
def test_products_on_cpus_with_fewer_instructions(features):
    from miner.mining.compiled.vectors import BYTE_LEVELS

    if features and not BYTE_LEVELS:
        pytest.skip("this CPU has no AVX2")
    cpu = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    code = "from tests.mining.test_approximate import check_products; check_products()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | cpu, check=True)
