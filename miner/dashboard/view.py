"""A run as one drawing of a page sees it. Reads are cached, and shared between tabs."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from miner.dashboard.costs import RefreshCosts
from miner.runs.history import read_epochs, read_images, read_refreshes
from miner.runs.run import Run
from miner.runs.snapshots import read_snapshot
from miner.runs.status import Status


@dataclass(frozen=True)
class RunView:
    run: Run
    status: Status

    @property
    def images(self) -> pd.DataFrame:
        """The run's images, with each identity as an integer `code` too."""
        return _images(self.run, self.status.uid, self.has_mined)

    @property
    def epochs(self) -> pd.DataFrame:
        return _tables(self.run, self.version)[0]

    @property
    def finished_epochs(self) -> pd.DataFrame:
        return self.epochs.loc[: self.status.epochs_done]

    @property
    def refreshes(self) -> pd.DataFrame:
        return _tables(self.run, self.version)[1]

    @property
    def has_mined(self) -> bool:
        return bool(self.status.epochs_mined or self.status.refreshes)

    @property
    def version(self) -> tuple[object, ...]:
        """Changes when the records do. Events count, as a resume redoes an epoch under the same number."""
        status = self.status
        return status.uid, status.epochs_mined, status.epochs_done, status.refreshes, status.events

    def refresh_of(self, epoch: int) -> int:
        """The refresh whose costs an epoch used, or 0. Epoch 0 stands for a run that has costs and no pairs yet."""
        return int(self.epochs.at[epoch, "refresh"]) if epoch else self.status.refreshes

    def costs(self, epoch: int) -> RefreshCosts | None:
        """None before the first refresh, and where the snapshot has been thinned away."""
        refresh = self.refresh_of(epoch)
        try:
            written = self.run.snapshot_file(refresh).stat().st_mtime_ns
        except FileNotFoundError:
            return None
        return _costs(self.run, self.status.uid, self.status.metric, refresh, written)


@lru_cache(maxsize=4)
def _images(run: Run, uid: str, complete: bool) -> pd.DataFrame:
    images = read_images(run)
    return images.assign(code=pd.factorize(images["identity"])[0].astype(np.int32))


@lru_cache(maxsize=4)
def _tables(run: Run, version: tuple[object, ...]) -> tuple[pd.DataFrame, pd.DataFrame]:
    # In this order, so that every epoch's refresh is there even if the miner writes in between.
    return read_epochs(run), read_refreshes(run)


@lru_cache(maxsize=3)
def _costs(run: Run, uid: str, metric: str, refresh: int, written: int) -> RefreshCosts | None:
    snapshot = read_snapshot(run, refresh)
    return snapshot and RefreshCosts(snapshot, metric, _images(run, uid, True)["code"].to_numpy())
