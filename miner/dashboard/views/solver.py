"""The solver page: what mining took, and how close each assignment is proven to be to the best."""

from typing import Any

import numpy as np
import pandas as pd

from miner.dashboard.queries.timing import mining_seconds, mining_share, stage_seconds
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.markup import Content
from miner.dashboard.ui.spans import with_mining
from miner.dashboard.ui.widgets import Chart, Stat, tooltip

# Each column of the epochs table, with its name and colour.
STAGES = {
    "solve_seconds": ("Solve", "chosen"),
    "embed_seconds": ("Embed", "third"),
    "train_seconds": ("Train", "matching"),
    "validate_seconds": ("Validate", "used"),
    "record_seconds": ("Save", "all"),
}
MOST_BARS = 40
_SOLVER_INKS = ("chosen", "matching", "third", "used")
_SOLVER_HELP = (
    "The algorithm that solved the linear assignment problem (LAP). In an auction, images bid for their partners, "
    "which needs no whole matrix in memory. lapjv and scipy solve the whole matrix exactly. The approximate solver is "
    "for very many images: it bids only among neighbours that a search has found."
)
_TIME_HELP = (
    "The time that training waited for one epoch's pairs, once the images were embedded. It is near zero where the "
    "solve ran during the epoch before."
)
_SHARE_HELP = "Embedding the images for their costs, and solving, as a share of the epochs' whole time."
_TOTAL_HELP = "The sum of the chosen pairs' costs, as the other pages show them: with no hardness noise."
_GAP_HELP = (
    "Proven: no assignment of pairs not yet used has a total lower by more than this. Below hardness 1 that holds for "
    "the costs with noise added, and the total of the plain costs is higher than their best, on purpose."
)
_ESTIMATE_HELP = (
    "Not proven: with this many images, the solver does not read every cost. It reads all of them for a sample of "
    "images, and estimates from those how much lower the total could be. The estimate tends to be too high. "
    "--solver auction gives a proof, but takes much longer."
)
_READS_HELP = (
    "How many times over the solver went through the cost matrix, which is most of its work. It needs almost none "
    "while the candidates that it kept from an earlier epoch are enough."
)
_GAP_CHARTS = (
    ("gap", "Optimality gap", "Zero is exact.", _GAP_HELP),
    ("estimated_gap", "Estimated gap", "From a sample, with no proof.", _ESTIMATE_HELP),
)
TABLE_HEADER: tuple[Content, ...] = (
    "Epoch",
    "Mining",
    "Solver",
    "Solve time",
    ("Mining's share", tooltip(_SHARE_HELP)),
    ("Total cost", tooltip(_TOTAL_HELP)),
    ("Optimality gap", tooltip(_GAP_HELP)),
)


def summary(epochs: pd.DataFrame, *, trained: bool = True) -> str:
    finished, newest = epochs[epochs["finished_at"].notna()], epochs.iloc[-1]
    time = f"Mining has taken {_share_of_time(finished)} of the time. " if trained and len(finished) else ""
    if newest["mode"] != "lap":
        return f"{time}Epoch {newest.name:,} got random pairs, so no assignment was solved."
    opening = f"{time}Epoch {newest.name:,}'s pairs cost {wording.cost(_total(newest))} in all"
    if newest["hardness"] < 1:
        return f"{opening}: at hardness {newest['hardness']:g} they are easier than the hardest possible, on purpose."
    if _is_estimated(newest):
        return (
            f"{opening}, an estimated {_gap(newest)} above the lowest total that unused pairs allow. It is not proven."
        )
    bound = f"at most {_gap(newest)} above the lowest" if newest["gap"] else "the lowest"
    return f"{opening}, which is {bound} total that unused pairs allow."


def solver_stats(epochs: pd.DataFrame, *, trained: bool = True) -> list[Stat]:
    newest, finished = epochs.iloc[-1], epochs[epochs["finished_at"].notna()]
    embedding, solving = (wording.duration(finished[stage].sum()) for stage in ("embed_seconds", "solve_seconds"))
    tiles = [
        Stat(
            "Mining's share of the time", _share_of_time(finished), f"embed {embedding}, solve {solving}", _SHARE_HELP
        ),
        Stat("Solver", _solver(newest), f"in epoch {newest.name:,}", _SOLVER_HELP),
        Stat("Solve time", wording.duration(newest["solve_seconds"]), f"for {newest['pairs']:,} images", _TIME_HELP),
    ]
    if _is_estimated(newest):
        of_what = "no proof; with noise" if newest["hardness"] < 1 else "no proof; from a sample"
        tiles.append(Stat("Estimated gap", _gap(newest), of_what, _ESTIMATE_HELP))
        tiles.append(Stat("Cost matrix read", wording.percent(newest["scans"]), "after the refresh", _READS_HELP))
    elif newest["mode"] == "lap":
        of_what = "on the costs with noise" if newest["hardness"] < 1 else "at most, from the best total"
        tiles.append(Stat("Optimality gap", _gap(newest), of_what, _GAP_HELP))
        reads = ("Hardly", "kept from before") if newest["scans"] < 0.05 else (f"{newest['scans']:.1f} times", "")
        tiles.append(Stat("Cost matrix read", *reads, _READS_HELP))
    return tiles if trained else tiles[1:]


def solver_charts(epochs: pd.DataFrame) -> list[Chart]:
    shown = [
        Chart(
            "shares",
            "Where the time goes",
            share_figure(epochs[epochs["finished_at"].notna()]),
            "Mining is Solve and Embed together. Most of each bar should be Train.",
            f"{_SHARE_HELP} Save is checkpoints and the records for these pages.",
        ),
        Chart(
            "solve-time",
            "Solve time",
            by_solver_figure(epochs, epochs["solve_seconds"], "Seconds"),
            "The first can be slow, as it loads or compiles the solver.",
            _TIME_HELP,
        ),
    ]
    if (solved := epochs["mode"] == "lap").any():
        for column, title, how, help_text in _GAP_CHARTS:
            gaps = epochs[column][solved].astype(float)
            if len(gaps := gaps[np.isfinite(gaps)]):
                figure = by_solver_figure(epochs, gaps, "Total cost", tickformat=".2~r", hoverformat=".2~r")
                how += " Below hardness 1, it is of the costs with noise added."
                shown.append(Chart(column.replace("_", "-"), title, figure, how, help_text))
        reads = by_solver_figure(epochs, epochs["scans"][solved], "Times", hoverformat=".2f")
        how = "How many times each solve went through the matrix. Less is faster."
        shown.append(Chart("scans", "Cost matrix read", reads, how, _READS_HELP))
    return shown


def table_rows(epochs: pd.DataFrame) -> list[tuple[str, ...]]:
    def gap(epoch: pd.Series) -> str:
        noise = " (with noise)" if epoch["hardness"] < 1 else ""
        figure = f"Not proven, estimated {_gap(epoch)}" if _is_estimated(epoch) else _gap(epoch)
        return f"{figure}{noise}" if epoch["mode"] == "lap" else wording.MISSING

    shares = mining_share(epochs)
    return [
        (
            f"{number:,}",
            wording.mining(epoch["mode"], epoch["hardness"]),
            _solver(epoch),
            wording.duration(epoch["solve_seconds"]),
            wording.percent(shares[number]),
            wording.cost(_total(epoch)),
            gap(epoch),
        )
        for number, epoch in epochs.iterrows()
    ]


def by_solver_figure(epochs: pd.DataFrame, values: pd.Series, y_title: str, **y_options: Any) -> Figure:
    """Values of some of `epochs`, with a line for each solver."""
    solvers = sorted(set(epochs["solver"][values.index]), key=lambda name: (name == "random", name))
    lines = [
        figures.line(
            values.reindex(epochs.index).where(epochs["solver"] == solver), solver, "all" if solver == "random" else ink
        )
        for solver, ink in zip(solvers, _SOLVER_INKS, strict=False)
    ]
    y_options = {"rangemode": "tozero", "hoverformat": ".3g"} | y_options
    return with_mining(figures.by_epoch(lines, y_title, height=230, **y_options), epochs)


def share_figure(finished: pd.DataFrame) -> Figure:
    """A bar for each epoch, or in a long run for each few."""
    seconds = stage_seconds(finished)
    group = max(1, -(-len(seconds) // MOST_BARS))
    seconds = seconds.groupby((seconds.index - 1) // group * group + (group + 1) / 2).sum()
    shares = seconds.div(seconds.sum(axis=1), axis=0).astype(float)
    bars = [
        {
            "type": "bar",
            "x": shares.index.to_numpy(float),
            "y": shares[column].to_numpy(),
            "name": name,
            "marker": {"color": figures.colour(ink)},
        }
        for column, (name, ink) in STAGES.items()
    ]
    y_axis = {"tickformat": ".0%", "hoverformat": ".1%", "range": [0, 1]}
    drawn = figures.by_epoch(bars, "Share of the time", height=230, **y_axis)
    drawn["layout"] |= {"barmode": "stack", "bargap": 0.15}
    return with_mining(drawn, finished)


def _share_of_time(finished: pd.DataFrame) -> str:
    total = stage_seconds(finished).to_numpy().sum()
    return wording.percent(mining_seconds(finished).sum() / total) if total else wording.MISSING


def _solver(epoch: pd.Series) -> str:
    return epoch["solver"] if epoch["mode"] == "lap" else "None"


def _is_estimated(epoch: pd.Series) -> bool:
    return pd.notna(epoch["estimated_gap"])


def _gap(epoch: pd.Series) -> str:
    """Or its estimate, where there is no proof."""
    gap = epoch["estimated_gap" if _is_estimated(epoch) else "gap"]
    return np.format_float_positional(gap, precision=2, fractional=False, trim="-")


def _total(epoch: pd.Series) -> float:
    return epoch["different_cost"] * epoch["pairs"]
