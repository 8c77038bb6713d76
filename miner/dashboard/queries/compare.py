"""Runs side by side: their curves on a common axis, where they forked, and the settings that differ."""

import pandas as pd

from miner.dashboard.queries.curves import read_curves
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.selection import read_selection
from miner.dashboard.queries.timing import stage_seconds
from miner.runs.settings import read_settings
from miner.scoring.comparison import shared_epochs


def related_runs(view: RunView, names: list[str]) -> list[str]:
    """Those of `names` that were forked from this run, or that it was forked from."""
    ours = view.status
    statuses = {name: other.status for name in names if (other := read_selection(name).view)}
    return [name for name, it in statuses.items() if ours.uid == it.forked_from_uid or it.uid == ours.forked_from_uid]


def positions(view: RunView, axis: str) -> pd.Series:
    """Where each finished epoch ends, on the axis "epoch", "images" or "time"."""
    epochs = view.finished_epochs
    if axis == "images":
        return epochs["images_seen"].astype(float).cumsum()
    return stage_seconds(epochs).sum(axis=1).cumsum() / 60 if axis == "time" else epochs.index.to_series()


def scalar_by(view: RunView, name: str, axis: str) -> pd.Series:
    values = read_curves(view).scalars.reindex(view.finished_epochs.index).reindex(columns=[name])[name]
    values = values.set_axis(positions(view, axis))
    return values[values.notna() & values.index.notna()]


def fork_positions(views: list[RunView], axis: str) -> list[float]:
    """Where each other run parts from the first."""
    first, *others = views
    epochs = {shared_epochs(first.finished_epochs, other.finished_epochs) for other in others} - {0}
    return positions(first, axis)[sorted(epochs)].dropna().tolist()


def differing_settings(views: list[RunView]) -> dict[str, list[object]]:
    """Each run's value of the settings that are not the same in all. Mode and hardness can change, so are left out."""
    settings = [{} if view.status.own_loop else vars(read_settings(view.run.settings_file)) for view in views]
    names = dict.fromkeys(name for of_run in settings for name in of_run if name not in ("mode", "hardness"))
    values = {name: [of_run.get(name) for of_run in settings] for name in names}
    return {name: row for name, row in values.items() if len(set(row)) > 1}
