"""The link between a training loop and its run: records the mining, and obeys the dashboard."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import Any, SupportsFloat

from miner.mining.errors import Infeasible
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.runs import records
from miner.runs.records import EpochOutcome
from miner.runs.session import Session
from miner.runs.snapshots import kept_snapshots, thin_snapshots
from miner.runs.status import read_status


class Monitor:
    """Stands in for a `PairMiner`. Each epoch goes `refresh_due`, `refresh`, `next_epoch`, `step`s, `end_epoch`.

    The time between those calls is what the run records as embedding, training and validating.
    """

    def __init__(
        self,
        session: Session,
        pair_miner: PairMiner,
        *,
        refresh_every: int,
        disk_budget_mb: float,
        on_pairs: Callable[[EpochPairs], None] | None = None,
    ) -> None:
        self.pair_miner = pair_miner
        self.steps = 0  # in this epoch, if the loop or its sampler says
        self._session = session
        self._run = session.run
        self._refresh_every = refresh_every
        self._disk_budget_mb = disk_budget_mb
        self._on_pairs = on_pairs

        status = read_status(self._run)
        self.epochs_done = status.epochs_done
        self._learned = status.metric == "learned"
        records.roll_back(self._run, self.epochs_done)
        self._images = self._run.query("SELECT count(*) FROM images")[0][0]
        newest = self._run.query("SELECT refresh, first_epoch FROM refreshes ORDER BY refresh DESC LIMIT 1")
        self._refresh, self._refreshed_for = newest[0] if newest else (0, 0)
        self._thinning = len(kept_snapshots(self._run)) < self._refresh
        self._sat_out = 0
        self._begin_epoch()
        session.mark_running()

    @property
    def epoch(self) -> int:
        """The epoch in progress, counted from 1."""
        return self.epochs_done + 1

    def refresh_due(self) -> bool:
        """Whether to call `refresh` before this epoch: at the start, when stale or exhausted, or on request."""
        requested = self._take_controls()
        if requested:
            self._reason = "requested"
        elif self.pair_miner.embeddings is None:
            self._reason = "start"
        elif self.epoch - self._refreshed_for >= self._refresh_every:
            self._reason = "stale"
        elif self._pairs is None:
            try:
                self._pairs = self._solve()  # the only way to learn of exhaustion
            except Infeasible:
                self._reason = "exhausted"
        if self._reason is None:
            return False
        self._session.progress("Embedding")
        self._mark = self._session.clock()
        return True

    def refresh(self, embeddings: Any = None) -> None:
        """As `PairMiner.refresh`, and records a snapshot."""
        if self._take_controls():
            self._session.describe(refresh_requested=False)
            self._reason = "requested"
        self.pair_miner.refresh(embeddings, self._session.obey)
        self._embed_seconds += self._lap()
        self._session.progress("Surveying costs")
        survey = self.pair_miner.survey(self._session.obey)
        self._refresh += 1
        self._refreshed_for = self.epoch + self._training
        reason = self._reason or ("requested" if self._refresh > 1 else "start")
        assert self.pair_miner.embeddings is not None
        records.record_refresh(
            self._run,
            self._refresh,
            self._refreshed_for,
            reason,
            self.pair_miner.embeddings,
            survey,
            learned=self._learned,
        )
        self._keep_to_budget()
        self._reason = self._pairs = None
        self._record_seconds += self._lap()

    def next_epoch(self) -> EpochPairs:
        """As `PairMiner.next_epoch`, with the dashboard's mode and hardness, and records the pairs."""
        if self._training:
            self.end_epoch()
        if self._pairs is None:
            self._take_controls()
            self._pairs = self._solve()
        pairs, self._pairs = self._pairs, None
        self._lap()
        records.record_pairs(
            self._run,
            self.epoch,
            self._refresh,
            pairs,
            self._images,
            hardness=self.pair_miner.hardness,
            labels_version=0,
            embed_seconds=self._embed_seconds,
        )
        if pairs.fallback:
            self._session.report("warning", f"Epoch {self.epoch} has random pairs. {pairs.fallback}")
        if pairs.sat_out and not self._sat_out:
            self._session.report(
                "note",
                f"One identity holds over half of the images, so {pairs.sat_out:,} of its images "
                "sit out each epoch, in rotation.",
            )
        self._sat_out = pairs.sat_out
        if self._on_pairs:
            self._on_pairs(pairs)
        self._training = True
        self._record_seconds += self._lap()
        self._session.progress(f"Training epoch {self.epoch}", 0, self.steps)
        return pairs

    def step(self, **scalars: SupportsFloat) -> None:
        """Call after each batch: the loop pauses and stops here. Each scalar's mean over the epoch is recorded."""
        for name, value in scalars.items():
            # A tensor stays where it is until the epoch ends, so that no step waits for the GPU.
            self._scalars[name].append(value.detach() if hasattr(value, "detach") else value)
        self._steps_done += 1
        self._train_seconds += self._lap()
        self._session.progress(f"Training epoch {self.epoch}", self._steps_done, self.steps)

    def end_epoch(self, **scalars: SupportsFloat) -> None:
        """Finish the epoch's record, with scores such as `precision_at_1=0.9`."""
        self.finish(EpochOutcome({name: float(value) for name, value in scalars.items()}))

    def finish(self, outcome: EpochOutcome) -> None:
        """`end_epoch` for a loop that has a checkpoint and results by image."""
        if not self._training:
            raise ValueError("end_epoch needs an epoch in progress: call next_epoch, or iterate the sampler, first.")
        means = {name: float(sum(values)) / len(values) for name, values in self._scalars.items()}
        scalars = means | dict(outcome.scalars)
        since_last_step = self._lap()
        records.record_outcome(
            self._run,
            self.epoch,
            replace(outcome, scalars=scalars),
            self._record_seconds,
            train_seconds=self._train_seconds if self._steps_done else since_last_step,
            validate_seconds=since_last_step if self._steps_done else 0.0,
        )
        self._session.echo(
            f"Epoch {self.epoch}: " + ", ".join(f"{name} {value:.4f}" for name, value in scalars.items())
        )
        self.epochs_done += 1
        self._begin_epoch()

    def close(self) -> None:
        """Finish an epoch that the loop left open."""
        if self._training:
            self.end_epoch()

    def _begin_epoch(self) -> None:
        self._training = False
        self._reason: str | None = None
        self._pairs: EpochPairs | None = None
        self._scalars: defaultdict[str, list[Any]] = defaultdict(list)
        self._steps_done = 0
        self._embed_seconds = self._train_seconds = self._record_seconds = 0.0
        self._mark = self._session.clock()

    def _lap(self) -> float:
        """Seconds since the last lap."""
        before, self._mark = self._mark, self._session.clock()
        return self._mark - before

    def _take_controls(self) -> bool:
        """Hand the user's mode and hardness to the miner, and return whether they ask for a refresh."""
        self._session.obey()
        status = read_status(self._run)
        if self._pairs is None:
            self.pair_miner.mode = status.mode
            self.pair_miner.hardness = status.hardness
        return status.refresh_requested

    def _solve(self) -> EpochPairs:
        self._session.progress("Choosing pairs")
        return self.pair_miner.next_epoch(self._session.obey)

    def _keep_to_budget(self) -> None:
        if thin_snapshots(self._run, self._disk_budget_mb * 1e6) and not self._thinning:
            self._thinning = True
            self._session.report(
                "note",
                f"The run has reached its disk budget of {self._disk_budget_mb:g} MB, so older cost matrices "
                "are being thinned. Pairs, distributions and curves all stay.",
            )
