"""The drift page's summary, tiles and charts."""

import numpy as np
import pandas as pd

from miner.dashboard.queries.drift import Drift, Staleness
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.spans import with_mining
from miner.dashboard.ui.widgets import Chart, Stat

NAMES = {"all": "Random pairs", "chosen": "Mined pairs", "matching": "Matching pairs"}
RIDGES = 8
_TALL, _SHORT = 330, 220
_SHARE = {"tickformat": ".0%", "hoverformat": ".1%", "range": [-0.03, 1.03]}
_KINDS_HELP = (
    "Mined pairs are the pairs of two identities that the epoch chose to train on. Random pairs are any two images of "
    "two identities. Matching pairs are the epoch's pairs of one identity. A low cost means alike."
)
_HARDER_HELP = "The chance that a mined pair costs less than a random pair of two identities."
_OVERLAP_HELP = (
    "How much the costs of matching pairs overlap those of random pairs. At 0%, one threshold tells them all apart."
)
_EASY_HELP = (
    "Saturation: the share of pairs that the model already gives under a 1% chance of being a match. They teach little."
)
_STALENESS_HELP = (
    "The model goes on learning after pairs are mined, so they are easier by the time it trains on them. "
    "Augmentation moves the costs too, by a steady amount."
)


def shown_epoch(drift: Drift, epoch: int) -> int:
    """`epoch`, or the first that had costs."""
    return max(epoch, drift.epochs.index[0])


def summary(drift: Drift, epoch: int) -> str:
    overlap = drift.overlap()[drift.comparable].loc[:epoch].dropna()
    harder = wording.percent(drift.harder_than_random()[epoch])
    if drift.epochs.at[epoch, "mode"] == "lap":
        mining = f"In epoch {epoch:,}, a mined pair is harder than a single random pair {harder} of the time."
    else:
        mining = f"Epoch {epoch:,} trained on random pairs."
    if len(overlap) < 2:
        return mining
    first, last = wording.percent(overlap.iloc[0]), wording.percent(overlap.iloc[-1])
    return (
        f"{mining} Matching and random costs overlapped by {first} at first, and {last} in epoch {overlap.index[-1]:,}."
    )


def drift_stats(drift: Drift, epoch: int) -> list[Stat]:
    row = drift.epochs.loc[epoch]
    random_cost = wording.cost(drift.random_cost()[epoch])
    chosen = "Mined pair cost" if row["mode"] == "lap" else "Chosen pair cost"
    tiles = [
        Stat(chosen, wording.cost(row["different_cost"]), f"mean; random: {random_cost}", _KINDS_HELP),
        Stat("Matching pair cost", wording.cost(row["matching_cost"]), "mean; should fall", _KINDS_HELP),
        Stat(
            "Harder than random", wording.percent(drift.harder_than_random()[epoch]), "50% is no harder", _HARDER_HELP
        ),
        Stat("Cost overlap", wording.percent(drift.overlap()[epoch]), "lower is better", _OVERLAP_HELP),
    ]
    if _has_saturation(drift):
        random = f"random: {wording.percent(row['random_saturation'])}"
        tiles.append(Stat("Too easy to teach", wording.percent(row["saturation"]), random, _EASY_HELP))
    return tiles


def drift_charts(drift: Drift, staleness: Staleness | None) -> list[Chart]:
    hollow = " Hollow points: costs from the training batches." * (len(drift.comparable) < len(drift.epochs))
    shown = [
        Chart(
            "ridgeline",
            "Cost distributions",
            ridgeline_figure(drift),
            "Down the epochs, matching pairs should move left, away from random ones.",
            f"{_KINDS_HELP} Each shape is scaled to its own peak.",
        ),
        Chart(
            "bands",
            "Median costs",
            bands_figure(drift),
            f"Each band holds the middle 80% of its pairs. Mined should stay below random.{hollow}",
            _KINDS_HELP,
        ),
        Chart(
            "difficulty",
            "Harder than random, and cost overlap",
            difficulty_figure(drift),
            "While mining works, the first stays high. As the model learns, the second falls.",
            f"{_HARDER_HELP} {_OVERLAP_HELP}",
        ),
    ]
    if _has_saturation(drift):
        how = "Mining helps while far fewer of its pairs are too easy than of random ones."
        shown.append(Chart("saturation", "Pairs too easy to teach", saturation_figure(drift), how, _EASY_HELP))
    if staleness:
        how = "Costs are fresh while “Trained on” stays near “Mined”, and stale as it rises to “Random”."
        shown.append(Chart("staleness", "Staleness", staleness_figure(drift), how, _STALENESS_HELP))
        how = "A pair above the line had become easier when it was trained on. A strong colour is many."
        title = f"Staleness in epoch {staleness.epoch}"
        shown.append(Chart("stale-pairs", title, staleness_by_pair_figure(staleness), how, _STALENESS_HELP))
    return shown


def ridgeline_figure(drift: Drift) -> Figure:
    places = np.unique(np.linspace(0, len(drift.comparable) - 1, RIDGES).round().astype(int))
    rows = drift.epochs.index.get_indexer(drift.comparable[places])
    smoothing = np.hanning(9)  # a few hundred pairs make a ragged histogram
    low, high = drift.cost_range
    x = np.tile(np.concatenate([[low], drift.centres, [high, np.nan]]), len(rows))
    ridges = []
    for kind, shares in drift.distributions.items():
        heights = np.array([np.convolve(shares[row], smoothing, "same") for row in rows])
        heights = np.pad(0.92 * heights / heights.max(axis=1, keepdims=True), [(0, 0), (1, 2)])
        heights[:, -1] = np.nan
        outline = {"line": {"width": 1, "color": figures.colour(kind)}, "name": NAMES[kind], "showlegend": True}
        ridges.append(figures.area(x, (heights - np.arange(len(rows))[:, None]).ravel(), kind, **outline))
    labels = {"tickvals": (-np.arange(len(rows))).tolist(), "ticktext": [str(e) for e in drift.epochs.index[rows]]}
    highest = drift.quantile("all", 0.999).max() + 0.05 * (high - low)
    x_axis = figures.axis("Cost", range=[low, min(high, highest)])
    return figures.figure(ridges, x_axis, figures.axis("Epoch", fixedrange=True, **labels), _TALL)


def bands_figure(drift: Drift) -> Figure:
    traces = []
    for kind, name in NAMES.items():
        low, high = (drift.quantile(kind, share)[drift.comparable].dropna() for share in (0.1, 0.9))
        epochs = low.index.to_numpy(float)
        traces.append(figures.area(np.r_[epochs, epochs[::-1]], np.r_[low, high[::-1]], kind, legendgroup=name))
        traces += _trend(drift, drift.quantile(kind, 0.5), name, kind, "dot" if kind == "all" else "solid")
    return with_mining(figures.by_epoch(traces, "Cost", height=_TALL), drift.epochs)


def difficulty_figure(drift: Drift) -> Figure:
    lines = [
        *_trend(drift, drift.harder_than_random(), "Harder than random", "chosen"),
        *_trend(drift, drift.overlap(), "Cost overlap", "matching", "dot"),
    ]
    return with_mining(figures.by_epoch(lines, "Share", height=_SHORT, **_SHARE), drift.epochs)


def saturation_figure(drift: Drift) -> Figure:
    lines = [
        *_trend(drift, drift.epochs["saturation"], NAMES["chosen"], "chosen"),
        *_trend(drift, drift.epochs["random_saturation"], NAMES["all"], "all", "dot"),
    ]
    return with_mining(figures.by_epoch(lines, "Too easy", height=_SHORT, **_SHARE), drift.epochs)


def staleness_figure(drift: Drift) -> Figure:
    lines = [
        figures.line(drift.epochs["different_cost"], "Mined", "chosen"),
        figures.line(drift.epochs["trained_different_cost"], "Trained on", "third", "dash"),
        figures.line(drift.random_cost().dropna(), "Random", "all", "dot"),
    ]
    return with_mining(figures.by_epoch(lines, "Mean cost", height=280), drift.epochs)


def staleness_by_pair_figure(staleness: Staleness) -> Figure:
    density = {
        "type": "heatmap",
        "x": staleness.centres,
        "y": staleness.centres,
        "z": np.where(staleness.counts > 0, staleness.counts, np.nan),
        "colorscale": figures.INK_SCALE,
        "zmin": -staleness.counts.max() / 8,  # so that a lone pair shows against the page
        "zmax": staleness.counts.max(),
        "showscale": False,
        "hoverongaps": False,
        "hovertemplate": "%{z} pairs mined at %{x:.2f}, trained at %{y:.2f}<extra></extra>",
    }
    ends = staleness.centres[[0, -1]]
    unchanged = {"type": "scatter", "x": ends, "y": ends, "mode": "lines", "name": "Unchanged", "hoverinfo": "skip"}
    unchanged["line"] = {"color": figures.colour("all"), "width": 1.5, "dash": "dot"}
    axes = figures.axis("Cost when mined"), figures.axis("Cost when trained on")
    return figures.figure([density, unchanged], *axes, 280)


def _trend(drift: Drift, values: pd.Series, name: str, ink: str, dash: str = "solid") -> list[figures.Trace]:
    """A line through the comparable epochs, and hollow points for the others."""
    line = figures.line(values[drift.comparable].dropna(), name, ink, dash) | {"legendgroup": name}
    if (others := values.drop(drift.comparable).dropna()).empty:
        return [line]
    points: figures.Trace = figures.line(others, f"{name}, from batches", ink) | {
        "legendgroup": name,
        "showlegend": False,
    }
    hollow = {"symbol": "circle-open", "size": 6 if len(others) <= figures.MARKED_POINTS else 3}
    return [line, points | {"mode": "markers", "marker": points["marker"] | hollow}]


def _has_saturation(drift: Drift) -> bool:
    """A custom cost is no probability, so it has none."""
    return drift.epochs["saturation"].notna().any()
