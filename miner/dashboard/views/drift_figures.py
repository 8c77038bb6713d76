"""The drift page's charts."""

import numpy as np

from miner.dashboard.queries.drift import Drift, Staleness
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.widgets import Stat
from miner.runs.histograms import CENTRES

NAMES = {"all": "All different", "chosen": "Chosen different", "matching": "Matching"}
RIDGES = 8
_TALL, _SHORT = 350, 220
_SHARE = {"tickformat": ".0%", "hoverformat": ".1%"}


def drift_stats(drift: Drift, epoch: int) -> list[Stat]:
    epoch = max(epoch, drift.epochs.index[0])
    row = drift.epochs.loc[epoch]
    return [
        Stat("Chosen different cost", wording.cost(row["different_cost"]), f"random: {drift.random_cost()[epoch]:.3f}"),
        Stat("Matching cost", wording.cost(row["matching_cost"]), f"means in epoch {epoch:,}"),
        Stat("Harder than random", wording.percent(drift.harder_than_random()[epoch]), "50% is no harder"),
        Stat("Overlap", wording.percent(drift.overlap()[epoch]), "of matching and different costs"),
        Stat("Saturation", wording.percent(row["saturation"]), f"random: {wording.percent(row['random_saturation'])}"),
    ]


def ridgeline_figure(drift: Drift) -> Figure:
    rows = np.unique(np.linspace(0, len(drift.epochs) - 1, RIDGES).round().astype(int))
    smoothing = np.hanning(9)  # a few hundred pairs make a ragged histogram
    x = np.tile(np.concatenate([[0], CENTRES, [1, np.nan]]), len(rows))
    ridges = []
    for kind, shares in drift.distributions.items():
        heights = np.array([np.convolve(shares[row], smoothing, "same") for row in rows])
        heights = np.pad(0.92 * heights / heights.max(axis=1, keepdims=True).clip(1e-12), [(0, 0), (1, 2)])
        heights[:, -1] = np.nan
        outline = {"line": {"width": 1, "color": figures.colour(kind)}, "name": NAMES[kind], "showlegend": True}
        ridges.append(figures.area(x, (heights - np.arange(len(rows))[:, None]).ravel(), kind, **outline))
    labels = {"tickvals": (-np.arange(len(rows))).tolist(), "ticktext": [str(e) for e in drift.epochs.index[rows]]}
    highest = drift.quantile("all", 0.999).max()
    x_axis = figures.axis("Cost", range=[0, min(1, highest + 0.05)])
    return figures.figure(ridges, x_axis, figures.axis("Epoch", fixedrange=True, **labels), _TALL)


def bands_figure(drift: Drift) -> Figure:
    epochs = drift.epochs.index.to_numpy(float)
    traces = []
    for kind, name in NAMES.items():
        edge = np.concatenate([drift.quantile(kind, 0.1), drift.quantile(kind, 0.9)[::-1]])
        traces.append(figures.area(np.concatenate([epochs, epochs[::-1]]), edge, kind, legendgroup=kind))
        traces.append(figures.line(drift.quantile(kind, 0.5), name, kind) | {"legendgroup": kind})
    return figures.by_epoch(traces, "Cost", height=_TALL, rangemode="tozero")


def difficulty_figure(drift: Drift) -> Figure:
    lines = [
        figures.line(drift.harder_than_random(), "Harder than random", "chosen"),
        figures.line(drift.overlap(), "Overlap", "matching", "dot"),
    ]
    return figures.by_epoch(lines, "Share", height=_SHORT, range=[-0.03, 1.03], **_SHARE)


def saturation_figure(drift: Drift) -> Figure:
    lines = [
        figures.line(drift.epochs["saturation"], "Chosen pairs", "chosen"),
        figures.line(drift.epochs["random_saturation"], "Random pairs", "all", "dot"),
    ]
    return figures.by_epoch(lines, "Rejected outright", height=_SHORT, range=[-0.03, 1.03], **_SHARE)


def staleness_figure(drift: Drift) -> Figure:
    lines = [
        figures.line(drift.epochs["different_cost"], "As mined", "chosen"),
        figures.line(drift.epochs["trained_different_cost"], "When trained on", "third"),
        figures.line(drift.random_cost(), "Random pairs", "all", "dot"),
    ]
    return figures.by_epoch(lines, "Mean cost", height=280, rangemode="tozero")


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
    return figures.figure([density, unchanged], figures.axis("Cost as mined"), figures.axis("When trained on"), 280)
