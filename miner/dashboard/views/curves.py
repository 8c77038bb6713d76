"""The overview's charts: the loss, the validation scores and a user's own scalars."""

import numpy as np
import pandas as pd

from miner.dashboard.queries.curves import ALL_SCORES, Curves
from miner.dashboard.queries.mistakes import chance_level, precision_intervals
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import figures
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.spans import with_mining
from miner.dashboard.ui.widgets import Chart

SCORE_HELP = {
    "precision_at_1": "The share of validation images whose closest other image shows the same individual.",
    "map_at_r": (
        "Mean average precision at R: how well all R images of the same individual are ranked first. 1 is perfect."
    ),
    "precision_at_1_with_distractors": (
        "Precision@1 when training images of other identities are searched too. It is nearer to real use, and still "
        "tells epochs apart when the plain score has reached 1."
    ),
}
INTERVAL_HELP = (
    "The 95% interval is where precision@1 would probably lie on other identities like these. It is wide when "
    "validation has few identities, as the images of one identity tend to be right or wrong together."
)
_LOSS = "Lower is better, but harder pairs raise it: compare epochs mined alike."
_STYLES = (("matching", "solid"), ("third", "dot"), ("used", "dash"))
_MARKS_HELP = "Shaded spans show where the mining changed: grey is random pairs. Point at an epoch for its mining."


def curve_charts(view: RunView, curves: Curves) -> list[Chart]:
    def chart(key: str, title: str, names: list[str], y_title: str, how_to_read: str, help: str) -> Chart:
        return Chart(key, title, curve_figure(curves, view.finished_epochs, names, y_title), how_to_read, help)

    shown = [
        chart(f"scalar-{n}", title, [name], title, _LOSS if name == "loss" else "Recorded by your loop.", _MARKS_HELP)
        for n, (name, title) in enumerate(curves.others.items())
    ]
    if curves.scores:
        shown.insert(0, _scores_chart(view, curves))
    return shown


def interval_text(low: float, high: float) -> str:
    return f"95% interval {low:.2f} to {high:.2f}"


def precision_detail(view: RunView) -> str:
    """The newest score's interval. Empty if the run has only a loop's own figure for it."""
    intervals = precision_intervals(view)
    return interval_text(*intervals.iloc[-1]) if len(intervals) and intervals.index[-1] else ""


def _scores_chart(view: RunView, curves: Curves) -> Chart:
    figure = curve_figure(curves, view.finished_epochs, curves.scores, "Score")
    intervals = precision_intervals(view)
    if len(intervals):
        _add_baselines(figure, intervals, chance_level(RunView(view.run, view.status)))
    sentences = [
        f"Scored on {view.status.validation}." * bool(view.status.validation),
        "The large gallery adds training images." * ("precision_at_1_with_distractors" in curves.scores),
        "Epoch 0 is before training." if curves.untrained else "This run has no score from before training.",
        "The band is precision@1's 95% interval." if len(intervals) > 1 else "Higher is better.",
    ]
    meanings = [
        *(f"{ALL_SCORES[name]}: {SCORE_HELP[name]}" for name in curves.scores),
        INTERVAL_HELP * bool(len(intervals)),
    ]
    return Chart("scores", "Validation", figure, " ".join(filter(None, sentences)), " ".join(meanings).strip())


def _add_baselines(figure: Figure, intervals: pd.DataFrame, chance: float) -> None:
    epochs = intervals.index.to_numpy(float)
    band = figures.area(np.r_[epochs, epochs[::-1]], np.r_[intervals["low"], intervals["high"].iloc[::-1]], "matching")
    figure["data"].insert(0, band)
    if np.isnan(chance):
        return
    level = figures.line(pd.Series(chance, [0, epochs[-1]]), "Chance", "all", "dash")
    figure["data"].append(level | {"mode": "lines", "showlegend": False, "hoverinfo": "skip"})
    look = {"showarrow": False, "bgcolor": figures.colour("surface"), "yshift": 2}
    place = {"x": epochs[-1], "xanchor": "right", "y": chance, "yanchor": "bottom"}
    figure["layout"]["annotations"].append({"text": f"Precision@1 by chance: {chance:.2g}", **look, **place})


def curve_figure(curves: Curves, epochs: pd.DataFrame, names: list[str], y_title: str) -> Figure:
    lines = [
        figures.line(curves.values(name), ALL_SCORES.get(name, y_title), ink, dash)
        for name, (ink, dash) in zip(names, _STYLES, strict=False)
    ]
    # A mark at every epoch would say nothing, and beside the scores the legend has no room for it.
    if names[0] not in ALL_SCORES and 0 < len(curves.refreshes) < len(epochs):
        lines.append(_uprights(curves.refreshes, 0.05, "Refresh", "all", "solid"))
    if len(curves.corrections):
        lines.append(_uprights(curves.corrections, 1, "Relabelled", "chosen", "dash"))
    return with_mining(figures.by_epoch(lines, y_title), epochs)


def _uprights(epochs: np.ndarray, height: float, name: str, ink: str, dash: str) -> figures.Trace:
    """A line before each of `epochs`. One trace for all of them draws far faster than a shape for each."""
    return {
        "type": "scatter",
        "x": np.repeat(epochs - 0.5, 3),
        "y": np.tile([0, height, np.nan], len(epochs)),
        "yaxis": "y2",
        "mode": "lines",
        "name": name,
        "line": {"color": figures.colour(ink), "width": min(1.5, 100 / len(epochs)), "dash": dash},
        "hoverinfo": "skip",
    }
