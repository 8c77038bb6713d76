"""What a refresh has stored takes the place of a search of all pairs."""

import numpy as np
import pandas as pd
import pytest

import miner
from miner.maps.layout import lay_out
from miner.mining import known_neighbours
from miner.mining.costs import unit_rows
from miner.review.suspects import find_suspects
from miner.runs.run import Run
from miner.runs.snapshots import read_snapshot


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Identities of one to over thirty images, with unknown images, wrong labels, a split identity and copies."""
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(150), [40, *rng.geometric(0.2, 149)])
    points = unit_rows(rng.normal(size=(150, 24))[truth] + 0.4 * rng.normal(size=(len(truth), 24))).astype(np.float32)
    labels = truth.copy()
    labels[:20], labels[100::60], labels[130::60] = 150, -1, 7
    points[[51, 400]] = points[[50, 300]]
    folder = tmp_path_factory.mktemp("runs") / "run"
    return Run.open(miner.audit(points, labels, folder, unknown=-1).folder), points, labels


@pytest.fixture
def searched_cells(monkeypatch):
    cells, search = [], known_neighbours.nearest_neighbours

    def counting(queries, points, count):
        cells.append(len(queries) * len(points))
        return search(queries, points, count)

    monkeypatch.setattr(known_neighbours, "nearest_neighbours", counting)
    return cells


def test_the_eight_nearest_images_need_only_a_search_of_those_left_out(recorded, searched_cells, monkeypatch):
    run, points, labels = recorded
    monkeypatch.setattr(known_neighbours, "MOST_CELLS_ANEW", 0)
    nearest, cosines = known_neighbours.nearest_images(points, 8, read_snapshot(run, 1).nearest, labels)
    everything = np.where(np.eye(len(points), dtype=bool), -np.inf, points @ points.T)
    np.testing.assert_allclose(cosines, -np.sort(-everything)[:, :8], atol=1e-5)
    np.testing.assert_allclose(cosines, np.take_along_axis(everything, nearest, 1), atol=1e-5)
    assert sum(searched_cells) < 0.2 * everything.size


def test_the_likely_suspects_are_those_of_a_full_search(recorded, searched_cells, monkeypatch):
    def likely():
        searched_cells.clear()
        found = find_suspects(recorded[0]).query("likely")
        return found[["kind", "a", "b"]].sort_values(["kind", "a"], ignore_index=True), sum(searched_cells)

    in_full, all_cells = likely()
    monkeypatch.setattr(known_neighbours, "MOST_CELLS_ANEW", 0)
    from_stored, cells = likely()
    pd.testing.assert_frame_equal(from_stored, in_full)
    assert in_full["kind"].nunique() == 4 and cells < 0.3 * all_cells


def test_the_map_is_as_faithful_as_after_a_full_search(recorded, monkeypatch):
    run, points, labels = recorded

    def beside_own_identity():
        *_, layout = lay_out(points, read_snapshot(run, 1).nearest, labels)
        return np.mean(labels[layout.closest] == labels)

    in_full = beside_own_identity()
    monkeypatch.setattr(known_neighbours, "MOST_CELLS_ANEW", 0)
    assert in_full > 0.8 and beside_own_identity() > in_full - 0.02
