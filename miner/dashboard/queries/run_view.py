"""A run as one drawing of a page sees it. Reads are cached, and shared between tabs."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pandas as pd

from miner.dashboard.queries.costs import RefreshCosts
from miner.runs.history import read_epochs, read_refreshes
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings
from miner.runs.snapshots import read_snapshot, snapshot_written_at
from miner.runs.status import Status
from miner.runs.verdicts import read_labelled_images


@dataclass(frozen=True)
class RunView:
    run: Run
    status: Status
    pinned: int | None = None  # an epoch
    newest_labels: bool = field(default=False, kw_only=True)

    @property
    def corrected(self) -> RunView:
        """The same, with images labelled by all the verdicts so far, even those that no epoch has used yet."""
        return replace(self, newest_labels=True)

    @property
    def epoch(self) -> int:
        """The pinned epoch, or else the newest. 0 if the run has none."""
        newest = self.status.epochs_mined
        return min(self.pinned or newest, newest)

    def was_cut_short(self, epoch: int) -> bool:
        """Whether the run ended after choosing this epoch's pairs and before it had trained on them all."""
        return epoch > self.status.epochs_done and not self.status.active

    @property
    def images(self) -> pd.DataFrame:
        """The run's images as labelled in `epoch`, with each identity as an integer `code` too."""
        return labelled_images(self.run, self.status.uid, self.labels_version, self.has_mined)

    @property
    def epochs(self) -> pd.DataFrame:
        return _tables(self.run, self.version)[0]

    @property
    def finished_epochs(self) -> pd.DataFrame:
        return self.epochs.head(self.status.epochs_done)

    @property
    def refreshes(self) -> pd.DataFrame:
        return _tables(self.run, self.version)[1]

    @property
    def has_mined(self) -> bool:
        return bool(self.status.epochs_mined or self.status.refreshes)

    @property
    def shows_preview(self) -> bool:
        """Whether the pairs and costs are from small images, and will be replaced."""
        status = self.status
        if status.epochs_done or status.own_loop or not self.has_mined or not self.run.settings_file.exists():
            return False
        return read_settings(self.run.settings_file).has_preview

    @property
    def version(self) -> tuple[object, ...]:
        """Changes when the records do. Events count, as a resume redoes an epoch under the same number."""
        status = self.status
        counts = status.epochs_mined, status.epochs_done, status.refreshes, status.events, status.labels_version
        return status.uid, *counts

    @property
    def refresh(self) -> int:
        """The refresh whose costs `epoch` used, or 0. A run may have costs before it has an epoch."""
        return int(self.epochs.at[self.epoch, "refresh"]) if self.epoch else self.status.refreshes

    @property
    def mined_on_newer_costs(self) -> bool:
        """Whether `epoch` chose its pairs on embeddings from the training batches that followed `refresh`."""
        if not (self.epoch and self.refresh):
            return False
        is_first = self.refreshes.at[self.refresh, "first_epoch"] == self.epoch
        return self.epochs.at[self.epoch, "source"] == "batches" and not is_first

    @property
    def searched_approximately(self) -> bool:
        """Whether `refresh` has its pictures and nearest impostors from a search that may have missed some."""
        return bool(self.refresh and self.refreshes.at[self.refresh, "approximate"])

    @property
    def costs(self) -> RefreshCosts | None:
        """Those of `refresh`. None before the first, and where the snapshot has been thinned away or is damaged."""
        try:
            written = snapshot_written_at(self.run, self.refresh)
            return _costs(self.run, self.status.uid, self.labels_version, self.status.metric, self.refresh, written)
        except RunError:
            return None

    @property
    def labels_version(self) -> int:
        if self.newest_labels:
            return self.status.labels_version
        return int(self.epochs.at[self.epoch, "labels_version"]) if self.epoch else 0


@lru_cache(maxsize=4)
def labelled_images(run: Run, uid: str, labels_version: int, complete: bool) -> pd.DataFrame:
    """`RunView.images`, for other caches. A table that is not `complete` may still be empty."""
    images = read_labelled_images(run, labels_version)
    return images.assign(code=pd.factorize(images["identity"])[0].astype(np.int32))


@lru_cache(maxsize=4)
def _tables(run: Run, version: tuple[object, ...]) -> tuple[pd.DataFrame, pd.DataFrame]:
    # In this order, so that every epoch's refresh is there even if the miner writes in between.
    return read_epochs(run), read_refreshes(run)


@lru_cache(maxsize=3)
def _costs(
    run: Run, uid: str, labels_version: int, metric: str, refresh: int, written: int | None
) -> RefreshCosts | None:
    snapshot = read_snapshot(run, refresh)
    return (
        RefreshCosts(snapshot, metric, labelled_images(run, uid, labels_version, True)["code"].to_numpy())
        if snapshot
        else None
    )
