"""Whether training pushed an epoch's pairs apart, and the pairs that it never does."""

from dataclasses import dataclass
from functools import lru_cache

import pandas as pd

from miner.dashboard.queries.run_view import RunView, labelled_images
from miner.mining.costs import METRICS, from_cosine_costs
from miner.review.mining_effect import mining_effect, stubborn_pairs
from miner.runs.run import Run
from miner.runs.snapshots import kept_snapshots, snapshot_written_at


@dataclass(frozen=True)
class Effect:
    epoch: int  # whose pairs
    epochs_trained: tuple[int, int]  # when they were measured, before and after
    pushed_apart: float
    pushed_apart_at_random: float


def read_effect(view: RunView) -> Effect | None:
    """Of the view's epoch or, until a refresh has followed it, of the last epoch that one has."""
    first_epochs = view.refreshes["first_epoch"]
    kept = first_epochs[first_epochs.index.isin(kept_snapshots(view.run))]
    if kept.empty or (epoch := min(view.epoch, int(kept.iloc[-1]) - 1)) < kept.iloc[0]:
        return None
    around = kept.index[kept <= epoch][-1], kept.index[kept > epoch][0]
    written = tuple(snapshot_written_at(view.run, refresh) for refresh in around)
    shares = _shares(view.run, view.status.uid, view.status.labels_version, epoch, written)
    return shares and Effect(epoch, (first_epochs[around[0]] - 1, first_epochs[around[1]] - 1), *shares)


def read_stubborn_pairs(view: RunView) -> pd.DataFrame:
    """As of the newest epoch and labels. `first` and `latest` are the costs between typical images of the two."""
    pairs = _stubborn(view.run, view.status.uid, view.status.labels_version, view.has_mined, view.version)
    metric = view.status.metric if view.status.metric in METRICS else "cosine"
    return pairs.assign(**{when: from_cosine_costs((1 - pairs[when]) / 2, metric) for when in ("first", "latest")})


@lru_cache(maxsize=64)
def _shares(
    run: Run, uid: str, labels_version: int, epoch: int, written: tuple[int | None, ...]
) -> tuple[float, float] | None:
    effect = mining_effect(run, labelled_images(run, uid, labels_version, True), epoch)
    return (effect.pushed_apart, effect.pushed_apart_at_random) if effect else None


@lru_cache(maxsize=2)
def _stubborn(run: Run, uid: str, labels_version: int, complete: bool, version: tuple[object, ...]) -> pd.DataFrame:
    return stubborn_pairs(run, labelled_images(run, uid, labels_version, complete))
