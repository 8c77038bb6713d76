"""Where each epoch's time goes, and how the solver did."""

import pandas as pd

from miner.dashboard.queries.timing import solve_share, stage_seconds
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.widgets import Stat

# Each column of the epochs table, with its name and colour.
STAGES = {
    "solve_seconds": ("Solve", "chosen"),
    "embed_seconds": ("Embed", "third"),
    "train_seconds": ("Train", "matching"),
    "validate_seconds": ("Validate", "used"),
    "record_seconds": ("Record", "all"),
}
MOST_BARS = 40
SOLVER_INKS = ("chosen", "matching", "third", "used")
TABLE_HEADER = ("Epoch", "Mining", "Solver", "Solve time", "Share of epoch", "Gap", "Scans")


def solver_stats(epochs: pd.DataFrame) -> list[Stat]:
    newest, finished = epochs.iloc[-1], stage_seconds(epochs[epochs["finished_at"].notna()])
    solving, total = finished["solve_seconds"].sum(), finished.to_numpy().sum()
    _, _, solver, seconds, _, gap, scans = table_rows(epochs.tail(1))[0]
    return [
        Stat("Solver", solver, f"in epoch {newest.name:,}"),
        Stat("Solve time", seconds, f"for {newest['pairs']:,} images"),
        Stat("Gap", gap, "from the best total, at most"),
        Stat("Scans", scans, "of the whole matrix"),
        Stat(
            "Share of the run",
            wording.percent(solving / total) if total else wording.MISSING,
            f"{wording.duration(solving)} of {wording.duration(total)}",
        ),
    ]


def table_rows(epochs: pd.DataFrame) -> list[tuple[str, ...]]:
    return [
        (
            f"{epoch.Index:,}",
            wording.mining(epoch.mode, epoch.hardness),
            epoch.solver,
            wording.duration(epoch.solve_seconds),
            wording.percent(epoch.share),
            f"{epoch.gap:.2g}" if epoch.mode == "lap" else wording.MISSING,
            f"{epoch.scans:.1f}" if epoch.mode == "lap" else wording.MISSING,
        )
        for epoch in epochs.assign(share=solve_share(epochs)).itertuples()
    ]


def by_solver_figure(epochs: pd.DataFrame, column: str, y_title: str, **y_options: object) -> Figure:
    """A column by epoch, with a line for each solver."""
    lines = [
        figures.line(epochs[column].where(epochs["solver"] == solver), solver, "all" if solver == "random" else ink)
        for solver, ink in zip(
            sorted(set(epochs["solver"]), key=lambda name: (name == "random", name)), SOLVER_INKS * 2, strict=False
        )
    ]
    return figures.by_epoch(lines, y_title, height=230, rangemode="tozero", hoverformat=".3g", **y_options)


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
    drawn = figures.by_epoch(bars, "Share of the time", height=230, tickformat=".0%", hoverformat=".1%", range=[0, 1])
    drawn["layout"] |= {"barmode": "stack", "bargap": 0.15}
    return drawn
