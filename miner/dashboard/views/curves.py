"""The overview's charts: the loss, the validation scores and a user's own scalars."""

import numpy as np
import pandas as pd

from miner.dashboard.queries.curves import ALL_SCORES, Curves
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
    "precision_at_1_with_distractors": "Precision@1 when the training images are searched too, which is harder.",
}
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
        basis = f"Scored on {view.status.validation}. " if view.status.validation else ""
        meanings = " ".join(f"{ALL_SCORES[name]}: {SCORE_HELP[name]}" for name in curves.scores)
        shown.insert(0, chart("scores", "Validation", curves.scores, "Score", f"{basis}Higher is better.", meanings))
    return shown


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
