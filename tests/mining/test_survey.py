import tracemalloc

import numpy as np
import pytest
import torch

from miner.mining.auction.scan import Scanner
from miner.mining.pair_miner import PairMiner
from tests.mining.checks import Cancelled, cancel_at, clustered, exact_costs


def pooled(cost, order):
    side = min(len(order), 512)
    blocks = np.arange(len(order)) * side // len(order)
    picture = np.full((side, side), np.inf)
    np.minimum.at(picture, (blocks[:, None], blocks), cost[np.ix_(order, order)])
    return picture


def head(rows, columns):
    return 0.5 + (rows[:, :1] - rows @ columns.T) / 20


@pytest.mark.parametrize("cost", ["cosine", head])
@pytest.mark.parametrize("sizes", [[2, 1, 3], [1, 2, 3, 5, 24] * 20], ids=["tiny", "pooled"])
def test_survey_agrees_with_the_matrix(scanner, cost, sizes):
    labels, embeddings = clustered(sizes)
    miner = PairMiner(labels, cost=cost)
    miner.refresh(embeddings)
    miner.next_epoch()
    survey = miner.survey()

    matrix = exact_costs(embeddings) if cost == "cosine" else head(*[torch.tensor(embeddings)] * 2).double().numpy()
    active = np.isin(np.arange(len(labels)), miner.participants)
    same, both = labels[:, None] == labels, active[:, None] & active
    allowed = np.where(both & ~same, matrix, np.inf)
    first_seen = np.unique(labels, return_index=True)[1][labels]
    assert survey.identity_order.tolist() == sorted(miner.participants, key=first_seen.__getitem__)
    assert sorted(survey.order) == miner.participants.tolist()
    assert np.count_nonzero(np.diff(labels[survey.order])) + 1 == len(set(labels[active]))
    np.testing.assert_allclose(survey.picture, pooled(allowed, survey.order), atol=1e-6)
    np.testing.assert_allclose(survey.picture_by_identity, pooled(allowed, survey.identity_order), atol=1e-6)

    np.fill_diagonal(both, False)
    for counts, cells in ((survey.different_counts, both & ~same), (survey.matching_counts, both & same)):
        assert counts.sum() == cells.sum()
        assert counts == pytest.approx(np.histogram(matrix[cells].clip(*survey.cost_range), survey.edges)[0], abs=6)

    padded = np.pad(allowed, [(0, 0), (0, 8)], constant_values=np.inf)
    np.testing.assert_allclose(survey.nearest_costs, np.sort(padded)[:, :8], atol=1e-6)
    np.testing.assert_allclose(survey.nearest_costs, np.take_along_axis(padded, survey.nearest, 1), atol=1e-6)
    assert np.array_equal(survey.nearest < 0, np.isinf(survey.nearest_costs))


def test_look_alikes_are_neighbours():
    kinds, centres = clustered([10] * 8, spread=0.1)
    labels = np.repeat(np.arange(80), 2)
    miner = PairMiner(labels, mode="random")
    miner.refresh(centres[labels])
    assert np.count_nonzero(np.diff(kinds[labels[miner.survey().order]])) <= 12
    with pytest.raises(Cancelled):
        miner.survey(cancel_at(2))


def test_large_survey_and_epoch_build_no_matrix():
    size = 7500
    labels, embeddings = clustered([30] * (size // 30))
    miner = PairMiner(labels)
    miner.refresh(embeddings)
    miner.next_epoch()  # Compiles outside the trace.
    miner.refresh(embeddings)
    tracemalloc.start()
    try:
        survey = miner.survey()
        miner.next_epoch()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * size**2 / 2
    assert survey.different_counts.sum() == pytest.approx(size * (size - 30), rel=1e-4)
    assert survey.matching_counts.sum() == pytest.approx(size * 29, rel=1e-3)


@pytest.mark.parametrize("cost", ["cosine", head])
def test_the_first_solve_starts_from_the_surveys_scan(scanner, cost, monkeypatch):
    labels, embeddings = clustered([1, 2, 3, 5, 24] * 20)
    surveyed, plain, restored = (PairMiner(labels, cost=cost, hardness=1) for _ in range(3))
    for miner in (surveyed, plain):
        miner.refresh(embeddings)
    surveyed.survey()
    restored.load_state_dict(surveyed.state_dict())
    lines, scan = [], Scanner.scan
    monkeypatch.setattr(
        Scanner, "scan", lambda self, some, *a, **k: lines.append(len(some)) or scan(self, some, *a, **k)
    )

    def solved(miner):
        lines.clear()
        return miner.next_epoch(), sum(lines)

    (expected, all_lines), (pairs, fewer_lines) = solved(plain), solved(surveyed)
    assert fewer_lines <= all_lines - 0.9 * len(plain.participants)
    assert pairs.different_costs.sum() == pytest.approx(expected.different_costs.sum(), abs=1e-3)
    assert np.array_equal(restored.next_epoch().different, pairs.different)


def test_the_surveys_scan_is_dropped_when_the_problem_changes():
    labels, embeddings = clustered([2, 3, 5] * 20)
    for change in (lambda miner: miner.relabel(labels // 2), lambda miner: setattr(miner, "hardness", 0.5)):
        surveyed, plain = (PairMiner(labels, hardness=1) for _ in range(2))
        for miner in (surveyed, plain):
            miner.refresh(embeddings)
        surveyed.survey()
        for miner in (surveyed, plain):
            change(miner)
        assert np.array_equal(surveyed.next_epoch().different, plain.next_epoch().different)
