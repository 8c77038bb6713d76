"""Loss and validation curves."""

import numpy as np

from miner.dashboard.queries.curves import SCORES, Curves
from miner.dashboard.ui import figures
from miner.dashboard.ui.components import Figure

LABELLED_CHANGES = 3


def curve_figure(curves: Curves, names: list[str], y_title: str) -> Figure:
    lines = [
        figures.line(curves.scalars[name].dropna(), SCORES.get(name, y_title), ink, dash)
        for name, ink, dash in zip(names, ("matching", "third"), ("solid", "dot"), strict=False)
    ]
    drawn = figures.by_epoch([*lines, *_marks(curves)], y_title)
    drawn["layout"]["yaxis2"] = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    middle = (curves.scalars.index.max() + 1) / 2
    drawn["layout"]["annotations"] = [
        {
            "text": text,
            "x": epoch - 0.5,
            "xanchor": "right" if epoch > middle else "left",
            "y": 0.42 - 0.15 * place,
            "yref": "paper",
            "showarrow": False,
            "bgcolor": figures.colour("chosen-pale"),
            "font": {"color": figures.colour("text")},
        }
        for place, (epoch, text) in enumerate(curves.changes.tail(LABELLED_CHANGES).items())
    ]
    return drawn


def _marks(curves: Curves) -> list[figures.Trace]:
    """Upright lines between epochs. One trace for all of a kind draws far faster than a shape for each."""

    def uprights(epochs: np.ndarray, height: float, name: str, ink: str, dash: str) -> figures.Trace:
        return {
            "type": "scatter",
            "x": np.repeat(epochs - 0.5, 3),
            "y": np.tile([0, height, np.nan], len(epochs)),
            "yaxis": "y2",
            "mode": "lines",
            "name": name,
            "line": {"color": figures.colour(ink), "width": min(1.5, 100 / max(len(epochs), 1)), "dash": dash},
            "hoverinfo": "skip",
        }

    return [
        uprights(curves.refreshes, 0.05, "Refresh", "all", "solid"),
        uprights(curves.changes.index.to_numpy(), 1, "Change", "chosen", "dash"),
    ]
