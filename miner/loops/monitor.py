"""The one way for any training loop into a run."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, SupportsFloat

import numpy as np
import pandas as pd

from miner.loops.batch_log import BatchLog
from miner.loops.epochs import EpochTracker
from miner.loops.ranks import Ranks
from miner.mining.pair_miner import EpochPairs


class _Progress(NamedTuple):
    """What rank 0 tells the others after each call."""

    epochs_done: int
    labels_version: int
    next_epoch_size: int
    hardness_set_by: str
    last_checkpoint: Path
    best_checkpoint: Path


class Monitor:
    """Records a loop's mining, and applies the dashboard's controls. `miner.watch` makes one.

    Each epoch goes `refresh_due`, perhaps `refresh`, `next_epoch` (a `PairSampler` calls it), a `step` for each
    batch, and `end_epoch`. In a distributed loop every rank makes the same calls, and rank 0's arguments count.
    """

    images: pd.DataFrame  # a row for each item, with its `identity` and `role` under the verdicts applied so far
    labels: np.ndarray  # those identities as integers, or -1 for none. A verdict changes only the items it is about
    validation_items: np.ndarray  # the positions whose embeddings `validate` takes

    def __init__(self, tracker: EpochTracker | None, ranks: Ranks) -> None:
        self.ranks = ranks
        self.pass_unfinished = False  # a sampler sets it while it has batches left
        self._tracker = tracker  # on rank 0
        self._embeddings, self._costs = BatchLog("embeddings"), BatchLog("costs")
        self._labels_version = -1
        self._renews_costs = False
        self._call(lambda tracker: None)

    @property
    def epochs_done(self) -> int:
        """By an earlier loop too, in a resumed run."""
        return self._progress.epochs_done

    @property
    def next_epoch_size(self) -> int:
        """The number of items that will take part in the next epoch."""
        return self._progress.next_epoch_size

    @property
    def hardness_set_by(self) -> str:
        """Who set the hardness last, as of `refresh_due`: the "loop", or a "command" from the user."""
        return self._progress.hardness_set_by

    @property
    def last_checkpoint(self) -> Path | None:
        """What `save_checkpoint` stored for the last finished epoch."""
        return self._progress.last_checkpoint if self._progress.last_checkpoint.exists() else None

    @property
    def best_checkpoint(self) -> Path | None:
        """What it stored for the epoch with the best MAP@R from `validate`, or else the last."""
        return self._progress.best_checkpoint if self._progress.best_checkpoint.exists() else self.last_checkpoint

    def refresh_due(self) -> bool:
        """Whether to `refresh` before this epoch: at the start, when costs are stale or exhausted, or on request."""
        self.end_open_epoch()
        return self._call(EpochTracker.refresh_due)

    def refresh(self, embeddings: Any = None, *, costs: Any = None) -> None:
        """As `PairMiner.refresh`, and records a snapshot."""
        self._gather_batches()
        self._call(lambda tracker: tracker.refresh(embeddings, costs))

    def next_epoch(self) -> EpochPairs:
        """As `PairMiner.next_epoch`, under the dashboard's mode, hardness and verdicts, and records the pairs."""
        self.end_open_epoch()
        return self._call(EpochTracker.next_epoch)

    def update(self, indices: Any, embeddings: Any) -> None:
        """As `PairMiner.update`, from every rank and without waiting for a GPU. It also records what the batch's
        pairs cost when trained on."""
        self._embeddings.add(indices, embeddings)
        self._renews_costs = True

    def record_costs(self, pairs: Any, costs: Any) -> None:
        """What some of the epoch's pairs, (k, 2) items, cost when trained on. For a cost that `update` cannot know."""
        self._costs.add(pairs, costs)

    def step(self, **scalars: SupportsFloat) -> None:
        """Call after each batch: the loop pauses and stops here. Each scalar's mean over the epoch is recorded."""
        self._on_rank_zero(lambda tracker: tracker.step(scalars, self._renews_costs))

    def validate(self, embeddings: Any) -> dict[str, float]:
        """Score and record the embeddings of `validation_items`. Before the first epoch, that gives the baseline."""
        self._after_steps()
        return self._call(lambda tracker: tracker.validate(embeddings))

    def save_checkpoint(self, save: Callable[[Path], object], *, background: bool = False) -> None:
        """Call before `end_epoch`. `save` writes the given file on rank 0, and the run keeps the best and the last.

        With `background`, it runs in a thread while the loop validates, and `end_epoch` waits for it.
        """
        self._after_steps()
        self._call(lambda tracker: tracker.save_checkpoint(save, background))

    def end_epoch(self, **scalars: SupportsFloat) -> None:
        """Finish the epoch's record, with any scores of your own, such as `accuracy=0.9`."""
        self._gather_batches()
        self._call(lambda tracker: tracker.end_epoch(scalars))

    def end_open_epoch(self) -> None:
        """As `end_epoch`, but does nothing if no epoch is in progress."""
        self._gather_batches()
        self._call(lambda tracker: tracker.end_open_epoch(unfinished_pass=self.pass_unfinished))
        self.pass_unfinished = False

    def discard_preview(self) -> None:
        """Before the first epoch has ended, forget its pairs and refreshes. A refresh is then due."""
        for log in (self._embeddings, self._costs):
            log.take()
        self.pass_unfinished = False
        self._call(EpochTracker.discard_preview)

    def expect_steps(self, steps: int, images: int = 0) -> None:
        """This epoch's length, for the progress bar, and the images in all ranks' batches. A sampler calls it."""
        if self._tracker:
            self._tracker.expect_steps(steps, images)

    def progress(self, task: str, done: int = 0, total: int = 0) -> None:
        """Show other long work, such as embedding, in the dashboard. The loop pauses and stops here too."""
        self._on_rank_zero(lambda tracker: tracker.session.progress(task, done, total))

    def _after_steps(self) -> None:
        self._gather_batches()  # they are part of the miner's state, and give the next epoch's costs
        self._on_rank_zero(EpochTracker.after_steps)

    def _gather_batches(self) -> None:
        logs = self.ranks.gather((self._embeddings.take(), self._costs.take()))

        def add(tracker: EpochTracker) -> None:
            for batch in (batch for embeddings, _ in logs for batch in embeddings):
                tracker.add_embeddings(*batch)
            for batch in (batch for _, costs in logs for batch in costs):
                tracker.add_costs(*batch)

        self._on_rank_zero(add)

    def _call[Value](self, work: Callable[[EpochTracker], Value]) -> Value:
        """Do the work on rank 0, and bring every rank up to date."""
        result, self._progress = self._on_rank_zero(lambda tracker: (work(tracker), _progress_of(tracker)))
        if self._progress.labels_version != self._labels_version:
            self._labels_version = self._progress.labels_version
            self.images, self.labels, self.validation_items = self._on_rank_zero(
                lambda tracker: (tracker.labels.images, tracker.labels.codes, tracker.validation.items)
            )
        return result

    def _on_rank_zero[Value](self, work: Callable[[EpochTracker], Value]) -> Value:
        def with_tracker() -> Value:
            assert self._tracker
            return work(self._tracker)

        return self.ranks.on_rank_zero(with_tracker)


def _progress_of(tracker: EpochTracker) -> _Progress:
    return _Progress(
        tracker.epochs_done,
        tracker.labels.version,
        tracker.next_epoch_size,
        tracker.status.hardness_set_by,
        tracker.checkpoint_file(tracker.epochs_done),
        tracker.checkpoint_file(tracker.validation.best_epoch or tracker.epochs_done),
    )
