"""What a page says when an epoch has no cost matrix."""

from typing import NoReturn

from miner.dashboard.view import RunView
from miner.dashboard.widgets import empty_state
from miner.runs.snapshots import kept_snapshots


def explain_missing_snapshot(view: RunView, epoch: int) -> NoReturn:
    refresh = view.refresh_of(epoch)
    if not refresh:
        empty_state("No costs yet", f"Epoch {epoch} came before the first refresh, so its pairs are random.")
    kept = view.refreshes["first_epoch"].reindex(kept_snapshots(view.run)).dropna()
    nearest = f" The nearest one kept is at epoch {min(kept, key=lambda e: abs(e - epoch)):.0f}." if len(kept) else ""
    empty_state(
        f"The matrix of refresh {refresh} was thinned away",
        f"Old snapshots make room to keep the run within its disk budget. Pairs and distributions stay.{nearest}",
    )
