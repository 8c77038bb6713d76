"""The map of a refresh: its layout, what colours it, and the images inside a lasso."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from miner.dashboard.queries.background import Job, Worker
from miner.dashboard.queries.run_view import RunView
from miner.maps.layout import Layout, Step
from miner.maps.stored import make_layout, read_layout
from miner.processes import Child
from miner.runs.run import Run
from miner.runs.snapshots import kept_snapshots, map_file, snapshot_written_at

# What it remembers is all that a read-only run has.
WORKER: Worker[Layout] = Worker(remembered=40)


@dataclass(frozen=True)
class Map:
    refresh: int
    epochs_trained: int  # when the images were embedded
    layout: Layout

    @property
    def placed(self) -> np.ndarray:
        return self.layout.closest >= 0


def finished_map(view: RunView, refresh: int) -> Map | None:
    """Without starting any work."""
    if refresh not in view.refreshes.index:
        return None
    key = _key(view, refresh)
    if (layout := WORKER.result(key)) is None:
        with suppress(FileNotFoundError):
            layout = _stored(*key, map_file(view.run, refresh).stat().st_mtime_ns)
    return Map(refresh, int(view.refreshes.at[refresh, "first_epoch"]) - 1, layout) if layout else None


def nearest_map(view: RunView) -> Map | None:
    """The finished map that is nearest to the epoch's refresh, the earlier one on a tie."""
    nearest_first = sorted(kept_snapshots(view.run), key=lambda refresh: abs(refresh - view.refresh))
    return next(filter(None, (finished_map(view, refresh) for refresh in nearest_first)), None)


def request_map(view: RunView) -> Job[Layout] | None:
    """Have that of the epoch's refresh made, aligned with the nearest one."""

    def work(child: Child, job: Job[Layout]) -> Layout:
        def report(step: Step) -> None:
            job.task, job.share = step.task, step.share

        start = nearest_map(view)
        return make_layout(child, view.run, view.refresh, start.layout if start else None, report)

    return WORKER.request(_key(view, view.refresh), work)


def share_beside_own_identity(drawn: Map, images: pd.DataFrame) -> float:
    """Of the images whose identity has another on the map: how many lie closest to one of those."""
    codes, known = images["code"].to_numpy(), drawn.placed & (images["identity"] != "").to_numpy()
    counted = known & (np.bincount(codes, known)[codes] > 1)
    return float(np.mean(codes[drawn.layout.closest[counted]] == codes[counted])) if counted.any() else np.nan


def inside(positions: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Which positions lie in a polygon: those with an odd number of its edges to their right."""
    near = np.flatnonzero(((positions >= corners.min(axis=0)) & (positions <= corners.max(axis=0))).all(axis=1))
    (x, y), odd = positions[near].T, np.zeros(len(near), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        if y0 != y1:
            odd ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    found = np.zeros(len(positions), bool)
    found[near[odd]] = True
    return found


def _key(view: RunView, refresh: int) -> tuple[Run, str, int, int | None]:
    return view.run, view.status.uid, refresh, snapshot_written_at(view.run, refresh)


@lru_cache(maxsize=8)
def _stored(run: Run, uid: str, refresh: int, snapshot_written: int | None, map_written: int) -> Layout | None:
    return read_layout(run, refresh)
