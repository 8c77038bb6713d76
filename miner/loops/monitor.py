"""The link between a training loop and its run."""

from collections.abc import Callable
from typing import Any, SupportsFloat, TypeVar

import numpy as np
import pandas as pd

from miner.loops.team import Team
from miner.mining.pair_miner import EpochPairs
from miner.runs.recorder import Recorder
from miner.runs.records import EpochOutcome

Value = TypeVar("Value")


class Monitor:
    """Records a loop's mining, and obeys the dashboard. `miner.watch` makes one.

    Each epoch goes `refresh_due`, perhaps `refresh`, `next_epoch` (a `PairSampler` calls it), a `step` for each
    batch, and `end_epoch`. In a distributed loop every rank makes the same calls, and rank 0's arguments count.
    """

    def __init__(self, recorder: Recorder | None, team: Team) -> None:
        self.team = team
        self._recorder = recorder  # on rank 0
        self._labels_version = -1
        self.epochs_done = 0  # by an earlier loop too, in a resumed run
        self._take_labels()

    @property
    def labels(self) -> np.ndarray:
        """Each item's identity under the verdicts applied so far, as an integer, or -1 for none."""
        return pd.factorize(self.images["identity"].replace("", None))[0]

    def refresh_due(self) -> bool:
        """Whether to `refresh` before this epoch: at the start, when costs are stale or exhausted, or on request."""
        return self.lead(Recorder.refresh_due)

    def refresh(self, embeddings: Any = None) -> None:
        """As `PairMiner.refresh`, and records a snapshot."""
        self.lead(lambda recorder: recorder.refresh(embeddings))

    def next_epoch(self) -> EpochPairs:
        """As `PairMiner.next_epoch`, under the dashboard's mode, hardness and verdicts, and records the pairs."""
        pairs = self.lead(Recorder.next_epoch)
        self._take_labels()
        return pairs

    def step(self, **scalars: SupportsFloat) -> None:
        """Call after each batch: the loop pauses and stops here. Each scalar's mean over the epoch is recorded."""
        self.lead(lambda recorder: recorder.step(scalars))

    def end_epoch(self, **scalars: SupportsFloat) -> None:
        """Finish the epoch's record, with any scores, such as `precision_at_1=0.9`."""
        self.lead(lambda recorder: recorder.finish(EpochOutcome(scalars)))

    def expect_steps(self, steps: int) -> None:
        """Give the dashboard's progress bar this epoch's length."""
        if self._recorder:
            self._recorder.steps = steps

    def progress(self, task: str, done: int = 0, total: int = 0) -> None:
        """Show other long work, such as embedding, in the dashboard. The loop pauses and stops here too."""
        self.lead(lambda recorder: recorder.session.progress(task, done, total))

    def lead(self, work: Callable[[Recorder], Value]) -> Value:
        """Do the work on rank 0, and give every rank its result."""

        def with_recorder() -> tuple[Value, int]:
            assert self._recorder
            return work(self._recorder), self._recorder.epochs_done

        result, self.epochs_done = self.team.lead(with_recorder)
        return result

    def _take_labels(self) -> None:
        if (version := self.lead(lambda recorder: recorder.labels_version)) != self._labels_version:
            self._labels_version, self.images = version, self.lead(lambda recorder: recorder.images)
