"""Loss and validation curves, marked with refreshes and changes of mining."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import wording

SCORES = {"precision_at_1": "Precision@1", "map_at_r": "MAP@R"}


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
