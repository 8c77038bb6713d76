"""Ready matrices, and cost functions that are no probability."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from miner.errors import InputError
from miner.mining.histograms import count_costs, fitted_range, rebin
from miner.mining.pair_miner import PairMiner
from tests.mining.checks import check_mined_optimally, check_rules, clustered, exact_costs, mask, unordered

LABELS, EMBEDDINGS = clustered([1, 2, 3, 5, 9, 21] * 6)
SAME = LABELS[:, None] == LABELS
COSTS = exact_costs(EMBEDDINGS) + 0.01 * np.random.default_rng(0).random(SAME.shape)  # not symmetric


def given(costs, labels=LABELS, **options):
    miner = PairMiner(labels, **options)
    miner.refresh(costs=costs)
    return miner


@pytest.mark.parametrize(("scale", "offset"), [(1, -1), (1e6, 0), (1e-9, 0), (1, 1e9)])
def test_a_ready_matrix_of_any_range_is_mined_optimally_and_surveyed(scale, offset):
    costs = scale * COSTS + offset
    miner = given(costs, hardness=1)
    active = miner.participants
    allowed = np.where(SAME, np.inf, COSTS)
    for _ in range(2):
        pairs = miner.next_epoch()
        check_rules(LABELS, pairs)
        np.testing.assert_array_equal(pairs.different_costs, costs[tuple(pairs.different.T)].astype(np.float32))
        reference = given(np.where(SAME, np.inf, allowed), hardness=1).next_epoch()
        assert allowed[tuple(pairs.different.T)].sum() == pytest.approx(reference.different_costs.sum(), abs=1e-3)
        mask(allowed, pairs)
    survey = miner.survey()
    cells = costs[np.ix_(active, active)][~SAME[np.ix_(active, active)]]
    assert survey.different_counts == pytest.approx(np.histogram(cells, survey.edges)[0], abs=2)
    assert np.count_nonzero(survey.different_counts) > 100 or offset == 1e9  # float32 blurs that one
    assert (miner.metric, miner.embeddings, miner.has_costs) == ("custom", None, True)


@pytest.mark.parametrize("stand_in", [1e4, 1e12, 1e300, np.inf])
def test_stand_ins_for_infinity_change_neither_the_hardness_nor_the_histogram(stand_in):
    marked = SAME | (np.random.default_rng(1).random(SAME.shape) < 0.02)
    miner, plain = given(np.where(marked, stand_in, COSTS)), given(COSTS)
    pairs = miner.next_epoch()
    assert not marked[tuple(pairs.different.T)].any()
    assert pairs.different_costs.mean() == pytest.approx(plain.next_epoch().different_costs.mean(), rel=0.1)
    assert miner.survey().cost_range == pytest.approx(plain.survey().cost_range, abs=0.11)


def test_masked_cells_of_a_ready_matrix_are_never_paired():
    forbidden = COSTS < 0.4
    pairs = given(np.ma.masked_array(COSTS, forbidden), hardness=1).next_epoch()
    assert not forbidden[tuple(pairs.different.T)].any()


def test_a_ready_matrix_is_copied_restored_and_relabelled():
    costs = COSTS.copy()
    miner = given(costs, hardness=1)
    costs[:] = 0
    first = miner.next_epoch()
    restored = PairMiner(LABELS)
    restored.load_state_dict(load(save(miner.state_dict())))
    assert restored.metric == "custom"
    second = miner.next_epoch()
    assert np.array_equal(restored.next_epoch().different, second.different)

    restored.relabel(merged := LABELS // 2)  # Brings in the images that were alone.
    third = restored.next_epoch()
    allowed = np.where(merged[:, None] == merged, np.inf, COSTS)
    mask(allowed, first)
    mask(allowed, second)
    check_mined_optimally(allowed, third)
    assert len(third.different) == len(LABELS) and not unordered(third) & unordered(first)

    restored.load_state_dict({name: array for name, array in miner.state_dict().items() if name != "ready_matrix"})
    assert not restored.has_costs


def test_embeddings_beside_a_matrix_are_only_kept_and_the_metric_follows_the_last_refresh():
    miner = PairMiner(LABELS)
    miner.refresh(-EMBEDDINGS[::-1], costs=COSTS)
    assert np.array_equal(miner.embeddings, -EMBEDDINGS[::-1])
    assert np.array_equal(miner.next_epoch().different, given(COSTS).next_epoch().different)
    miner.refresh(EMBEDDINGS)
    assert (miner.metric, miner.survey().cost_range) == ("cosine", (0, 1))


def test_look_alikes_are_neighbours_without_embeddings():
    kinds, centres = clustered([10] * 8, spread=0.1)
    labels = np.repeat(np.arange(80), 2)
    order = given(500 * exact_costs(centres[labels]), labels).survey().order
    assert np.count_nonzero(np.diff(kinds[labels[order]])) <= 12


@pytest.mark.parametrize(
    ("costs", "cause"),
    [
        (COSTS[1:], r"shape \(246, 246\)"),
        (EMBEDDINGS, "shape"),
        (np.where(np.arange(246) == 7, np.nan, COSTS), "row 0, column 7 is nan"),
        (np.where(SAME, -np.inf, COSTS), "is -inf"),
    ],
)
def test_a_bad_matrix_is_named(costs, cause):
    miner = PairMiner(LABELS)
    with pytest.raises(InputError, match=f"costs.*{cause}"):
        miner.refresh(costs=costs)
    assert not miner.has_costs


@pytest.mark.filterwarnings("error")
def test_similarities_given_as_costs_get_a_warning_and_marked_matches_do_not():
    with pytest.warns(UserWarning, match="look like similarities"):
        given(1 - COSTS)
    for costs in (
        COSTS,
        np.where(SAME, 1, COSTS),
        COSTS + 1e4 * (SAME | (COSTS < 0.25)),
        np.where(SAME, np.inf, COSTS),
    ):
        given(costs)


def test_a_ready_matrix_needs_no_torch():
    code = """
import sys, numpy as np, miner
pair_miner = miner.PairMiner(np.arange(20) // 2)
pair_miner.refresh(costs=np.random.default_rng(0).random((20, 20)))
pair_miner.next_epoch(), pair_miner.survey(), pair_miner.state_dict()
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_only_a_declared_cost_is_a_probability():
    def small_distance(rows, columns):
        return torch.cdist(rows, columns) / 100

    distances = PairMiner(LABELS, cost=small_distance)
    distances.refresh(EMBEDDINGS)
    assert distances.metric == "custom"
    assert distances.survey().cost_range[1] < 0.2

    probabilities = given(np.where(SAME, 1e4, COSTS / 2), cost_is_probability=True)
    assert (probabilities.metric, probabilities.survey().cost_range) == ("learned", (0, 1))
    with pytest.raises(InputError, match="cost_is_probability needs costs from 0 to 1"):
        PairMiner(LABELS, cost=torch.cdist, cost_is_probability=True).refresh(EMBEDDINGS)


@pytest.mark.parametrize(
    "matrix",
    [COSTS, exact_costs(EMBEDDINGS), 1 - COSTS, np.where(SAME, np.inf, COSTS), np.where(SAME, 1e4, COSTS[::-1])],
    ids=["noisy", "symmetric", "similarities", "forbidden cells", "marked diagonal"],
)
def test_a_cost_matrix_given_as_embeddings_is_called_that(matrix):
    with pytest.raises(InputError, match=r"matrix of costs.*refresh\(costs=matrix\)"):
        PairMiner(LABELS).refresh(matrix)


@pytest.mark.parametrize("size", [4, 8, 128])
def test_square_embeddings_are_still_embeddings(size):
    rng, labels = np.random.default_rng(size), np.arange(size) // 2
    noise, miner = rng.normal(size=(size, size)), PairMiner(labels)
    one_hot = np.eye(size)
    for embeddings in (
        noise,
        noise + 9 * rng.normal(size=size),
        one_hot,
        one_hot[labels],
        one_hot[::-1],
        one_hot * 0 + 1,
    ):
        miner.refresh(embeddings)
    assert miner.refreshes == 6


def test_histograms_by_hand():
    assert fitted_range(np.array([-3.14, 20, 41.2, np.inf]), np.array([1e5])) == (-4, 42)
    assert fitted_range(np.zeros(3), np.empty(0)) == (0, 1)
    counts = count_costs(np.array([-5, 0.2, 199.5, 900, np.inf, np.nan]), (0, 200))
    assert (counts[0], counts[-1], counts.sum()) == (2, 2, 4)
    wider = rebin(counts, (0, 200), (0, 400))
    assert (wider[0], wider[99], wider.sum()) == (2, 2, 4)
    assert rebin(counts, (0, 200), (50, 60))[[0, -1]].tolist() == [2, 2]
