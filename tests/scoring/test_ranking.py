import numpy as np
import pandas as pd
import pytest
import torch

from miner.scoring.ranking import largest_cells, place_of, precision_at_top, top_identities
from miner.scoring.thresholds import error_rates, fit_threshold


def test_identities_are_ranked_by_their_best_image():
    rng = np.random.default_rng(0)
    identities = np.concatenate([np.zeros(300, int), rng.integers(1, 9, 40)])
    similarities = rng.random((20, 340)).astype(np.float32) + (identities == 0)  # one identity fills the first 300
    ranking = top_identities(torch.from_numpy(similarities), identities, 5)
    for row, nearest in zip(similarities, ranking.nearest, strict=True):
        assert nearest.tolist() == sorted(pd.Series(row).groupby(identities).idxmax(), key=lambda i: -row[i])[:5]


@pytest.mark.parametrize("width", [7, 50, 1009, 20_011])
def test_the_largest_cells_are_those_that_sorting_finds(width):
    matrix = np.random.default_rng(0).normal(size=(30, width)).astype(np.float32)
    matrix[0], matrix[1, -1], matrix[2, 3:], matrix[3] = np.arange(width), 9, -np.inf, matrix[3].round()
    values, columns = largest_cells(matrix, 7)
    assert np.array_equal(values, -np.sort(-matrix)[:, :7])
    assert np.array_equal(values, np.take_along_axis(matrix, columns, 1))
    assert all(len(set(row)) == 7 for row in columns)


def test_the_threshold_parts_matches_from_impostors_and_rises_with_the_new_fraction():
    rng = np.random.default_rng(0)
    scores = np.column_stack([rng.normal(0.8, 0.1, 4000), np.sort(rng.normal(0.3, 0.1, (4000, 5)))[:, ::-1]])
    order = np.argsort(-scores, axis=1)
    few, half, many = (
        fit_threshold(np.take_along_axis(scores, order, 1), order == 0, new) for new in (0.05, 0.5, 0.95)
    )
    assert few < half < many
    assert half == pytest.approx(0.59, abs=0.04)


def test_a_tie_between_thresholds_is_settled_at_its_middle():
    scores = np.array([[0.9, 0.3, 0.2, 0.1, 0, -0.1], [0.8, 0.4, 0.2, 0.1, 0, -0.1]])
    right = np.tile(np.arange(6) == 0, (2, 1))
    assert fit_threshold(scores, right, 0.25) == pytest.approx(0.6)
    assert [error_rates(scores, right, threshold) for threshold in (0.35, 0.6, 0.85)] == [(0, 0.5), (0, 0), (0.5, 0)]


@pytest.mark.parametrize("new_fraction", [0, 0.25, 0.9, 1])
def test_no_threshold_has_a_better_map_at_5_than_the_fitted_one(new_fraction):
    rng = np.random.default_rng(0)
    scores = np.sort(rng.random((60, 6)))[:, ::-1]
    right = rng.geometric(0.4, 60)[:, None] - 1 == np.arange(6)

    def map_at_5(threshold):
        known = precision_at_top(place_of(right) + (threshold > np.where(right, scores, -1).max(axis=1)))
        new = precision_at_top(((scores >= threshold) & ~right).sum(axis=1))
        return (1 - new_fraction) * known.mean() + new_fraction * new.mean()

    best = max(map(map_at_5, np.linspace(0, 1, 2000)))
    assert map_at_5(fit_threshold(scores, right, new_fraction)) >= best - 1e-12
