"""What the pages work out, against the same thing worked out the slow way."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest
from scipy.optimize import linear_sum_assignment

import miner
from miner.cli import main
from miner.dashboard.queries import matrix
from miner.dashboard.queries.curves import read_curves
from miner.dashboard.queries.drift import read_drift, read_staleness, typical_cost
from miner.dashboard.queries.matrix import Window
from miner.dashboard.queries.pairs import Filters, confusions, cost_history, filter_pairs, list_pairs, with_facts
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.spans import with_mining
from miner.dashboard.views import overview, solver
from miner.dashboard.views.curves import curve_charts
from miner.dashboard.views.drift import difficulty_figure, drift_charts
from miner.dashboard.views.matrix_figure import matrix_figure
from miner.dashboard.views.matrix_panel import ORDERS
from miner.mining.costs import block_costs
from miner.runs.history import read_pairs
from miner.runs.run import Run
from miner.runs.snapshots import read_snapshot
from miner.runs.verdicts import add_verdict
from tests.dashboard.small_runs import own_loop, view_of


def whole_matrix(view):
    embeddings, identities = view.costs.snapshot.embeddings, view.images["identity"].to_numpy()
    return np.where(identities[:, None] == identities, np.inf, block_costs(embeddings, embeddings))


def unordered(pairs):
    return [frozenset(pair) for pair in zip(pairs["a"], pairs["b"], strict=True)]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """More items than the picture has blocks."""
    return view_of(own_loop(tmp_path_factory.mktemp("large") / "run", items=1100, epochs=2))


@pytest.mark.parametrize("ordering", ORDERS)
@pytest.mark.parametrize("window", [Window(0, 0, 1100), Window(130, 411, 601), Window(7, 9, 10)])
@pytest.mark.parametrize("computed_side", [100, 2000])
def test_each_block_is_its_hardest_cell(large, ordering, window, computed_side, monkeypatch):
    monkeypatch.setattr(matrix, "COMPUTED_SIDE", computed_side)
    pooled = matrix.pool.__wrapped__(large.costs, ordering, window)
    costs = whole_matrix(large)[np.ix_(pooled.order, pooled.order)][: pooled.rows[-1], : pooled.columns[-1]]
    least = np.minimum.reduceat(np.minimum.reduceat(costs, pooled.rows[:-1]), pooled.columns[:-1], axis=1)
    assert max(pooled.least.shape) <= matrix.MOST_BLOCKS
    assert pooled.rows[0] <= window.top and pooled.rows[-1] >= window.top + window.side
    np.testing.assert_allclose(pooled.least, least, atol=1e-3)
    assert whole_matrix(large)[matrix.hardest_cell(large.costs, pooled)] == pytest.approx(least.min(), abs=1e-3)


def test_the_mask_fills_within_a_refresh_and_clears_with_the_next(run):
    used = np.zeros((80, 80), bool)
    for epoch in (1, 2, 3, 4):
        view = view_of(run, epoch)
        pooled = matrix.pool(view.costs, "alike", Window(0, 0, 80))
        marks, in_order = matrix.read_marks(view, pooled), np.ix_(pooled.order, pooled.order)
        pairs, chosen = read_pairs(run, epoch, "different"), np.zeros_like(used)
        chosen[pairs["a"], pairs["b"]] = True
        used &= epoch != 4
        assert (marks.chosen == chosen[in_order]).all() and (marks.used == used[in_order]).all()
        assert marks.used_cells == used.sum()
        used |= chosen | chosen.T


def test_a_mirrored_pair_is_listed_once(run):
    chosen, listed = unordered(read_pairs(run, 4, "different")), unordered(list_pairs(view_of(run, 4), "different"))
    assert len(chosen) > len(listed) == len(set(listed)) and set(listed) == set(chosen)


def test_the_matrix_list_is_the_hardest_cells(run):
    view = view_of(run)
    hardest = np.sort(whole_matrix(view)[np.triu_indices(80)])[:15]
    np.testing.assert_allclose(list_pairs(view, "matrix")["cost"][:15], hardest, atol=1e-3)


@pytest.mark.parametrize("kind", ["different", "matching"])
def test_ranks_and_times_chosen(run, kind):
    view = view_of(run, 5)
    facts, costs = with_facts(view, list_pairs(view, kind), kind, as_in_matrix=True), whole_matrix(view)
    assert (with_facts(view, list_pairs(view, kind), kind)["closer"] == -1).all()  # its costs are from the batches
    embeddings = view.costs.snapshot.embeddings
    epochs = [set(unordered(read_pairs(run, epoch, kind))) for epoch in range(1, 6)]
    for pair, both in zip(facts.itertuples(), unordered(facts), strict=True):
        own = block_costs(embeddings[[pair.a]], embeddings[[pair.b]])
        assert (costs[pair.a] < own - 1e-4).sum() <= pair.closer <= (costs[pair.a] < own + 1e-4).sum()
        assert pair.times == sum(both in chosen for chosen in epochs)
    assert facts["times"].max() > 1


def test_filters(large):
    pairs, names = list_pairs(large, "different"), large.images["identity"]

    def identities(**filters):
        found = filter_pairs(pairs, large.images, Filters(**filters))
        return [{names[a], names[b]} for a, b in zip(found["a"], found["b"], strict=True)]

    assert 2 <= len(identities(identity="7")) <= 4 and all("7" in both for both in identities(identity="7"))
    assert len(identities(file="ITEM 10")) > len(identities(file="item 10")) > 0
    assert not identities(file=".*")
    assert len(identities(lowest_cost=0.05, highest_cost=0.1)) == pairs["cost"].between(0.05, 0.1).sum() > 0


def test_a_pairs_history_has_each_refresh_and_each_choice(run):
    a, b, cost = next(read_pairs(run, 5, "different").itertuples(index=False))
    at_refreshes, as_chosen = cost_history(view_of(run), "different", b, a)
    embeddings = {epoch: read_snapshot(run, refresh).embeddings for refresh, epoch in ((1, 1), (2, 4))}
    expected = {epoch: block_costs(rows, rows)[a, b] for epoch, rows in embeddings.items()}
    assert at_refreshes.to_dict() == pytest.approx(expected, abs=1e-3)
    assert as_chosen[5] == cost


def test_confusions_count_an_identitys_nearest_impostors(run):
    view = view_of(run)
    nearest = view.images["identity"].to_numpy()[view.costs.snapshot.nearest[:4]]
    confused = confusions(view, np.arange(4))
    assert confused["count"].tolist() == [(nearest == view.images["identity"][b]).sum() for b in confused["b"]]
    assert confused["count"].sum() == nearest.size and confused["count"].is_monotonic_decreasing


def test_drift_agrees_with_the_costs_themselves(large):
    drift, costs = read_drift(large, large.epochs), whole_matrix(large)
    every, chosen = np.sort(costs[np.isfinite(costs)]), read_pairs(large.run, 2, "different")["cost"]
    assert drift.quantile("chosen", 0.9)[2] == pytest.approx(chosen.quantile(0.9), abs=0.005)
    assert drift.random_cost()[2] == pytest.approx(every.mean(), abs=0.005)
    assert drift.harder_than_random()[2] == pytest.approx(1 - every.searchsorted(chosen).mean() / len(every), abs=0.005)
    assert typical_cost(large.refreshes.loc[1]) == pytest.approx(np.median(every), abs=0.005)
    matching = np.sort(read_pairs(large.run, 2, "matching")["cost"])
    parted = (np.arange(len(matching)) / len(matching) - every.searchsorted(matching) / len(every)).max()
    assert drift.overlap()[2] == pytest.approx(1 - parted, abs=0.03)


def test_each_epoch_shows_the_labels_that_it_used(run, tmp_path):
    copy = Run.open(shutil.copytree(run.folder, tmp_path / "copy"))
    add_verdict(copy, "same", 20, 24)
    assert main(["resume", str(copy.folder), "--epochs", "7"]) == 0
    assert [view_of(copy, epoch).images["identity"].nunique() for epoch in (6, 7)] == [20, 19]
    assert read_curves(view_of(copy)).corrections.tolist() == [7]


def test_drift_takes_costs_of_any_range_that_changes_between_refreshes(tmp_path):
    costs = np.random.default_rng(0).uniform(3, 4, (200, 200))
    with miner.watch(tmp_path / "run", miner.PairMiner(np.arange(200) // 2)) as monitor:
        for scale in (100, 300):
            monitor.refresh(costs=scale * costs - 900)
            monitor.next_epoch()
            monitor.end_epoch()
    view = view_of(run := Run.open(tmp_path / "run"))
    drift = read_drift(view, view.epochs)
    for epoch in (1, 2):
        median = read_pairs(run, epoch, "different")["cost"].median()
        assert drift.quantile("chosen", 0.5)[epoch] == pytest.approx(median, abs=0.01 * np.ptp(drift.cost_range))
    assert drift.quantile("chosen", 0.5)[1] < -500 < drift.quantile("chosen", 0.5)[2]


def test_a_trend_keeps_costs_from_batches_apart_from_those_of_full_passes(run):
    view = view_of(run)
    drift = read_drift(view, view.epochs)
    line, points = difficulty_figure(drift)["data"][:2]
    assert (line["x"].tolist(), points["x"].tolist()) == ([1, 4], [2, 3, 5, 6])
    assert not np.allclose(drift.distributions["all"][0], drift.distributions["all"][2])  # its own random pairs


def test_each_span_is_labelled_and_shaded_over_its_own_epochs():
    epochs = pd.DataFrame({"mode": ["lap"] * 10 + ["random"] * 6 + ["lap"] * 4, "hardness": 0.6}, range(1, 21))
    epochs.loc[13:, "hardness"] = 1  # changes nothing while the pairs are random
    drawn = with_mining(figures.by_epoch([], "Loss"), epochs)
    labels = [(label["x"], label["xanchor"], label["text"]) for label in drawn["layout"]["annotations"]]
    assert labels == [
        (5.5, "center", "Assignment, hardness 0.6"),
        (13.5, "center", "Random"),
        (18.5, "center", "Hardness 1"),
    ]
    hover, _, random = drawn["data"]
    assert hover["text"][9:11] == ["Assignment, hardness 0.6", "Random"]
    assert (np.nanmin(random["x"]), np.nanmax(random["x"])) == (10.5, 16.5)


@pytest.mark.parametrize("hardness", [0.5, 1])
def test_the_solver_claims_a_bound_only_for_the_costs_shown(tmp_path, hardness):
    view = view_of(own_loop(tmp_path / "run", items=60, epochs=1, hardness=hardness))
    costs, total = whole_matrix(view), read_pairs(view.run, 1, "different")["cost"].sum()
    best = costs[linear_sum_assignment(costs)].sum()
    sentence = solver.summary(view.epochs)
    assert f"cost {wording.cost(total)} in all" in sentence
    assert ("the lowest total" in sentence) == (total == pytest.approx(best, abs=0.01)) == (hardness == 1)


def test_minings_share_of_the_time_includes_embedding(run):
    seconds = {"solve_seconds": 1, "embed_seconds": 3, "train_seconds": 5, "validate_seconds": 1, "record_seconds": 0}
    epochs = view_of(run).epochs.assign(**seconds)
    assert solver.solver_stats(epochs)[0].value == solver.table_rows(epochs)[0][4] == "40%"


def test_figures_follow_plotlys_schema_and_label_their_axes(run):
    view = view_of(run)
    window = Window(0, 0, 12)
    pooled = matrix.pool(view.costs, "alike", window)
    charts = (
        *drift_charts(read_drift(view, view.epochs), read_staleness(view, 6)),
        *curve_charts(view, read_curves(view)),
        *solver.solver_charts(view.epochs.assign(mode=["lap", "random"] * 3)),
    )
    assert len(charts) == 11 and all(chart.how_to_read and chart.help for chart in charts)
    heatmap = matrix_figure(pooled, window, matrix.read_marks(view, pooled), ["chosen"], view.images, np.array([1, 2]))
    for figure in (heatmap, *(chart.figure for chart in charts)):
        layout = go.Figure(figure).layout
        assert layout.xaxis.title.text and layout.yaxis.title.text


def test_the_speed_counts_every_stage(run, large):
    view = view_of(run)
    seconds = view.epochs.filter(like="_seconds").to_numpy().sum()
    on_gpu = replace(view, status=replace(view.status, device="cuda:0", device_memory_mb=2300.4))
    assert overview.device_and_speed(on_gpu) == (
        f"Device: cuda:0. Speed: {view.epochs['images_seen'].sum() / seconds:,.0f} images a second, with mining and "
        "validation counted. GPU memory: at most 2,300 MB."
    )
    assert overview.device_and_speed(large) == ""
