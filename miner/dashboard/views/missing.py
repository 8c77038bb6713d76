"""What a page says when an epoch has no cost matrix."""

from typing import NoReturn

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.widgets import empty_state
from miner.runs.snapshots import kept_snapshots, read_snapshot


def explain_missing_snapshot(view: RunView) -> NoReturn:
    refresh = view.refresh
    if not refresh:
        empty_state("No costs yet", f"Epoch {view.epoch} came before the first refresh, so its pairs are random.")
    read_snapshot(view.run, refresh)  # names a damaged file
    kept = view.refreshes["first_epoch"].reindex(kept_snapshots(view.run)).dropna()
    nearest = (
        f" The nearest one kept is at epoch {min(kept, key=lambda e: abs(e - view.epoch)):.0f}." if len(kept) else ""
    )
    empty_state(
        f"The matrix of refresh {refresh} is no longer kept",
        f"Old matrices are deleted to keep the run within its disk budget. Pairs and distributions stay.{nearest}",
    )
