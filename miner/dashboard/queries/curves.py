"""The loss and the scores by epoch, and how each epoch was mined."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.runs.status import read_baseline

SCORES = {"precision_at_1": "Precision@1", "map_at_r": "MAP@R"}
ALL_SCORES = SCORES | {"precision_at_1_with_distractors": "Large gallery"}
CLEAR_GAIN = 0.02


@dataclass(frozen=True)
class Curves:
    scalars: pd.DataFrame  # by finished epoch
    untrained: dict[str, float]  # the scores before the first epoch, where the run has them
    refreshes: np.ndarray  # the first epoch of each
    corrections: np.ndarray  # the epochs that took up new verdicts

    @property
    def scores(self) -> list[str]:
        return [name for name in ALL_SCORES if name in self.scalars]

    @property
    def others(self) -> dict[str, str]:
        """The loss, and any scalars of a user's own loop, with their titles."""
        return {name: "Loss" if name == "loss" else name for name in self.scalars if name not in ALL_SCORES}

    def values(self, name: str) -> pd.Series:
        """From epoch 0, if it was scored before training."""
        values = self.scalars[name].dropna()
        return pd.concat([pd.Series({0: self.untrained[name]}), values]) if name in self.untrained else values


def read_curves(view: RunView) -> Curves:
    finished = view.finished_epochs
    first_epochs = view.refreshes["first_epoch"].to_numpy()
    return Curves(
        scalars=pd.DataFrame(finished["scalars"].tolist(), finished.index, dtype=float),
        untrained=read_baseline(view.run),
        refreshes=first_epochs[first_epochs <= len(finished)],
        corrections=finished.index[finished["labels_version"].diff() > 0].to_numpy(),
    )


def is_improving(view: RunView, epochs: int) -> bool:
    """Whether the last `epochs` clearly beat all before them, in MAP@R or, with no validation, in the loss."""
    scalars = read_curves(view).scalars
    if (name := next((name for name in ("map_at_r", "loss") if name in scalars), None)) is None:
        return False
    merit = -scalars[name] if name == "loss" else scalars[name]
    before = merit.iloc[:-epochs].max()
    return not merit.tail(epochs).max() <= before + CLEAR_GAIN * abs(before)  # with nothing before, it may be


def mining_spans(epochs: pd.DataFrame) -> pd.DataFrame:
    """Each stretch of epochs that were mined alike: its `first` and `last` epoch, `mode` and `hardness`."""
    modes = epochs["mode"].to_numpy(object)
    hardness = np.where(modes == "lap", epochs["hardness"], 0)
    starts, ends = np.ones((2, len(epochs)), bool)
    starts[1:] = ends[:-1] = (modes[1:] != modes[:-1]) | (hardness[1:] != hardness[:-1])
    numbers = epochs.index.to_numpy()
    return pd.DataFrame(
        {"first": numbers[starts], "last": numbers[ends], "mode": modes[starts], "hardness": hardness[starts]}
    )
