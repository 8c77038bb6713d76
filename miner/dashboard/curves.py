"""Loss and validation curves, marked with refreshes and changes of mining."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.dashboard import figures, wording
from miner.dashboard.components import Figure
from miner.dashboard.view import RunView

SCORES = {"precision_at_1": "Precision@1", "map_at_r": "MAP@R"}
LABELLED_CHANGES = 3


@dataclass(frozen=True)
class Curves:
    scalars: pd.DataFrame  # by epoch
    refreshes: np.ndarray  # the first epoch of each
    changes: pd.Series  # by epoch: the mining that it changed to, or that the labels changed

    @property
    def scores(self) -> list[str]:
        return [name for name in SCORES if name in self.scalars]

    @property
    def others(self) -> dict[str, str]:
        """The loss, and any scalars of a user's own loop, with their titles."""
        return {name: "Loss" if name == "loss" else name for name in self.scalars if name not in SCORES}


def read_curves(view: RunView) -> Curves:
    finished, epochs = view.finished_epochs, view.epochs
    mining = pd.Series(map(wording.mining, epochs["mode"], epochs["hardness"]), epochs.index, dtype=object)
    changes = mining.where(mining != mining.shift()).mask(epochs["labels_version"].diff() > 0, "Labels corrected")
    return Curves(
        scalars=pd.DataFrame(finished["scalars"].tolist(), finished.index, dtype=float),
        refreshes=view.refreshes["first_epoch"].to_numpy(),
        changes=changes.iloc[1:].dropna(),
    )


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
