"""Runs side by side: their curves, their settings, and the control run that tells whether mining helps."""

from itertools import cycle

import pandas as pd

from miner.dashboard.queries.curves import read_curves
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.timing import stage_seconds
from miner.dashboard.ui import figures, url
from miner.dashboard.ui.components import Figure
from miner.dashboard.views.new_run import free_name
from miner.runs.forks import fork
from miner.runs.launch import spawn_miner
from miner.runs.run import list_runs, runs_folder
from miner.runs.settings import read_settings

AXES = {"epoch": "Epoch", "images": "Images seen", "time": "Minutes"}
INKS = ("matching", "chosen", "third", "used", "all")
DASHES = ("solid", "dash", "dot", "dashdot")


def pick_others(view: RunView) -> list[str]:
    """The names of the runs to compare with. In the URL they are joined by slashes, which no folder's name holds."""
    names = sorted(folder.name for folder in list_runs(runs_folder()) if folder.name != view.run.name)
    return url.multiselect("Compare with", "with", {name: name for name in names})


def start_control(view: RunView, hardness: float | None) -> str:
    name = free_name(f"{view.run.name}-{'random' if hardness is None else f'hardness-{hardness:g}'}")
    spawn_miner(fork(view.run, runs_folder() / name, hardness))
    url.update(**{"with": "/".join(filter(None, [url.text("with"), name]))})
    return "The control run has started."


def scalar_by(view: RunView, name: str, axis: str) -> pd.Series:
    epochs, scalars = view.finished_epochs, read_curves(view).scalars
    positions = {
        "epoch": epochs.index,
        "images": epochs["images_seen"].astype(float).cumsum(),
        "time": stage_seconds(epochs).sum(axis=1).cumsum() / 60,
    }
    values = scalars.reindex(columns=[name])[name].set_axis(positions[axis])
    return values[values.notna() & values.index.notna()]


def overlay(views: list[RunView], name: str, title: str, axis: str) -> Figure:
    styles = zip(views, cycle(INKS), cycle(DASHES))
    lines = [figures.line(scalar_by(view, name, axis), view.run.name, ink, dash) for view, ink, dash in styles]
    x = figures.axis(AXES[axis], showgrid=False, showline=True)
    return figures.figure(lines, x, figures.axis(title, hoverformat=".3f"), 280)


def differing_settings(views: list[RunView]) -> list[list[str]]:
    """A row for each setting that is not the same in all, with the mode and hardness as they are now."""
    settings = [
        ({} if view.status.own_loop else vars(read_settings(view.run.settings_file)))
        | {"mode": view.status.mode, "hardness": view.status.hardness}
        for view in views
    ]
    names = dict.fromkeys(name for of_run in settings for name in of_run)
    rows = ([name, *("" if of_run.get(name) is None else str(of_run[name]) for of_run in settings)] for name in names)
    return [row for row in rows if len(set(row[1:])) > 1]
