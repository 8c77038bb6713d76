"""Rank 0's side of the monitor: when to refresh and to solve, and what each epoch records."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.loops.batch_log import detached
from miner.loops.controls import Controls
from miner.loops.early_solve import EarlySolver
from miner.loops.labels import Labels
from miner.loops.tensorboard import TensorBoardLog
from miner.loops.trained_costs import TrainedCosts
from miner.loops.validation import Validation
from miner.mining.errors import Infeasible
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.outputs import replacing
from miner.runs import records
from miner.runs.arrays import blank_results
from miner.runs.history import read_refreshes
from miner.runs.session import Session
from miner.runs.snapshots import kept_snapshots, thin_snapshots
from miner.runs.status import read_status, update_status

APPROXIMATE_NOTE = (
    "With this many images, pairs come from an approximate search, which may miss some of the hardest. "
    "The auction solver is exact, and slower."
)


@dataclass
class _Epoch:
    """The epoch that is being prepared or trained."""

    results: np.ndarray
    refresh_reason: str | None = None
    solved: EpochPairs | None = None  # and not yet handed out
    trained_costs: TrainedCosts | None = None  # from when its pairs are handed out
    steps: int = 0  # these two if known
    images: int = 0
    steps_done: int = 0
    step_scalars: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    scores: dict[str, float] = field(default_factory=dict)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class EpochTracker:
    """The time between its calls is what the run records for each stage."""

    def __init__(
        self,
        session: Session,
        pair_miner: PairMiner,
        images: pd.DataFrame,
        *,
        refresh_every: int,
        disk_budget_mb: float,
        tensorboard: bool = False,
        on_pairs: Callable[[EpochPairs], object] = lambda pairs: None,
    ) -> None:
        self.session, self.pair_miner, self._run = session, pair_miner, session.run
        self._refresh_every, self._disk_budget_mb, self._on_pairs = refresh_every, disk_budget_mb, on_pairs

        self._tensorboard = TensorBoardLog(session) if tensorboard else None
        self._writer = session.cleanups.enter_context(ThreadPoolExecutor(1, "pair-miner-checkpoint"))
        self._checkpoint_write: Future[None] | None = None
        self._early = EarlySolver(session, pair_miner)

        self.status = read_status(self._run)  # as it was when the controls were last read
        self.epochs_done = self.status.epochs_done
        self._roll_back()
        self._thinning = len(kept_snapshots(self._run)) < self._refreshes
        self._reported_approximate = self._reported_sitting_out = False

        self.controls = Controls(self._run, pair_miner)
        for sentence in self.controls.overrides:
            session.report("note", sentence)
        self.labels = Labels(session, pair_miner, images)
        self.labels.update(self.status.labels_version, self.epoch)
        self.validation = Validation(session, self.labels.images)
        self.validation.use_labels(self.labels.images)
        self._current = _Epoch(blank_results(len(images)))
        self._clock = session.clock()
        session.started = True

    @property
    def epoch(self) -> int:
        """The epoch in progress, counted from 1."""
        return self.epochs_done + 1

    @property
    def training(self) -> bool:
        return self._current.trained_costs is not None

    @property
    def next_epoch_size(self) -> int:
        solved = self._current.solved
        return len(solved.different) if solved else self.pair_miner.next_epoch_size

    def refresh_due(self) -> bool:
        current = self._current
        self._read_controls()
        if self.status.refresh_requested:
            current.refresh_reason = "requested"
        elif not (self.pair_miner.has_costs and self._refreshes):
            current.refresh_reason = "start"
        elif self._is_stale_in(self.epoch):
            current.refresh_reason = "stale"
        elif current.solved is None:
            try:
                current.solved = self._solve()  # the only way to learn of exhaustion
            except Infeasible:
                current.refresh_reason = "exhausted"
        if current.refresh_reason:
            self._early.drop()
            self.session.progress("Embedding")
            self._time(None)
        return current.refresh_reason is not None

    def refresh(self, embeddings: Any, costs: Any) -> None:
        current, pair_miner = self._current, self.pair_miner
        current.solved = None
        self._early.drop()
        self._read_controls()
        if self.status.refresh_requested:
            update_status(self._run, refresh_requested=False)
            current.refresh_reason = "requested"
        pair_miner.refresh(embeddings, self.session.check_interrupt, costs=costs)
        self._time("embed")
        self.session.progress("Surveying costs")
        survey = pair_miner.survey(self.session.check_interrupt)
        self._refreshes += 1
        self._refreshed_for = self.epoch + self.training
        records.record_refresh(
            self._run,
            self._refreshes,
            self._refreshed_for,
            current.refresh_reason or ("requested" if self._refreshes > 1 else "start"),
            pair_miner.embeddings,
            survey,
            pair_miner.metric,
            source="batches" if embeddings is None and costs is None else "pass",
        )
        self._keep_to_budget()
        current.refresh_reason = None
        self._time("record")

    def next_epoch(self) -> EpochPairs:
        current = self._current
        if current.solved is None:
            self._read_controls()
        pairs, current.solved = current.solved or self._solve(), None
        self._time(None)
        records.record_pairs(
            self._run,
            self.epoch,
            self._refreshes if self.pair_miner.has_costs else 0,
            pairs,
            len(current.results),
            labels_version=self.labels.version,
            embed_seconds=current.seconds["embed"],
        )
        self._report_exceptions(pairs)
        self._early.follow(pairs)
        current.trained_costs = TrainedCosts(pairs, current.results, self.pair_miner.metric)
        self._on_pairs(pairs)
        self._time("record")
        self.session.progress(f"Training epoch {self.epoch}")
        return pairs

    def expect_steps(self, steps: int, images: int) -> None:
        self._current.steps, self._current.images = steps, images

    def step(self, scalars: Mapping[str, Any], renews_costs: bool) -> None:
        current = self._current
        for name, value in scalars.items():
            current.step_scalars[name].append(detached(value, name))
        current.steps_done += 1
        if current.steps_done == 1 and not renews_costs:
            self._solve_early(steps_remain=True)
        self._time("train")
        self.session.progress(f"Training epoch {self.epoch}", current.steps_done, current.steps)

    def add_embeddings(self, items: np.ndarray, embeddings: np.ndarray) -> None:
        self._early.drop()
        self.pair_miner.update(items, embeddings)
        if self._current.trained_costs:
            self._current.trained_costs.add_embeddings(items, embeddings)

    def add_costs(self, pairs: np.ndarray, costs: np.ndarray) -> None:
        if not self._current.trained_costs:
            raise InputError("record_costs needs an epoch in progress: call next_epoch, or iterate the sampler, first")
        self._current.trained_costs.add_costs(pairs, costs)

    def after_steps(self) -> None:
        """The loop validates or saves. Unless that is in the middle of the epoch, its costs are now final."""
        if self._current.steps_done >= self._current.steps:
            self._solve_early(steps_remain=False)

    def validate(self, embeddings: Any) -> dict[str, float]:
        current = self._current
        if self.training:
            current.scores = self.validation.score(embeddings, self.epoch, current.results)
            return current.scores
        if self.epochs_done:
            raise InputError("validate belongs before end_epoch, or before the first epoch for the untrained model")
        scores = self.validation.score(embeddings, 0, current.results.copy())
        records.record_baseline(self._run, scores | {"chance": self.validation.chance})
        if self._tensorboard:
            self._tensorboard.write(0, scores, self.labels.images)
        return scores

    def save_checkpoint(self, save: Callable[[Path], object], background: bool) -> None:
        if self.epochs_done and not self.training:
            raise InputError("save_checkpoint belongs before end_epoch, so that a kill leaves the two in step")
        self._time_since_last_step()
        file = self.checkpoint_file(self.epoch if self.training else 0)

        def write() -> None:
            with replacing(file) as draft:
                save(draft)

        if background and self.training:
            self._checkpoint_write = self._writer.submit(write)
        else:
            write()
        self._time("record")

    def checkpoint_file(self, epoch: int) -> Path:
        return self._run.checkpoint_file(epoch, own_loop=self.status.own_loop)

    def end_epoch(self, scores: Mapping[str, Any]) -> None:
        if not self.training:
            raise InputError("end_epoch needs an epoch in progress: call next_epoch, or iterate the sampler, first")
        current = self._current
        scalars = {name: _number(name, sum(values)) / len(values) for name, values in current.step_scalars.items()}
        scalars |= current.scores | {name: _number(name, value) for name, value in scores.items()}
        self._time_since_last_step()
        if self._checkpoint_write:  # the epoch counts only once its checkpoint is on the disk
            self._checkpoint_write.result()
            self._checkpoint_write = None
            self._time("record")
        share_done = min(1, current.steps_done / current.steps) if current.steps_done and current.steps else 1
        has_results = current.scores or np.isfinite(current.results["different_cost"]).any()
        records.record_outcome(
            self._run,
            self.epoch,
            scalars,
            current.results if has_results else None,
            self.validation.best_epoch,
            images_seen=round(current.images * share_done) or None,
            **{f"{stage}_seconds": current.seconds[stage] for stage in ("train", "validate", "record")},
        )
        records.prune_checkpoints(self._run)
        if self._tensorboard:
            self._tensorboard.write(self.epoch, scalars, self.labels.images)
        self.session.echo(f"Epoch {self.epoch}: " + ", ".join(f"{name} {value:.4f}" for name, value in scalars.items()))
        self.epochs_done += 1
        self._current = _Epoch(blank_results(len(current.results)))
        self._time("record")

    def end_open_epoch(self, *, unfinished_pass: bool) -> None:
        """Finish an epoch that the loop left open. A glance at the loader's first batch is no epoch."""
        if self.training and unfinished_pass and not self._current.steps_done:
            records.forget_epochs_after(self._run, self.epochs_done)
            self._current.trained_costs = None
        elif self.training:
            self.end_epoch({})

    def discard_preview(self) -> None:
        if self.epochs_done or self._checkpoint_write:
            raise InputError("discard_preview belongs before the first epoch's checkpoint and its end")
        self._early.drop()
        self._roll_back()
        self._current = _Epoch(blank_results(len(self._current.results)))

    def _roll_back(self) -> None:
        records.roll_back(self._run, self.epochs_done)
        first_epochs = read_refreshes(self._run)["first_epoch"].tolist()
        self._refreshes, self._refreshed_for = len(first_epochs), max(first_epochs, default=0)

    def _time(self, stage: str | None) -> None:
        """Count the seconds since the last call towards a stage."""
        before, self._clock = self._clock, self.session.clock()
        if stage:
            self._current.seconds[stage] += self._clock - before

    def _time_since_last_step(self) -> None:
        self._time("validate" if self._current.steps_done else "train")

    def _read_controls(self) -> None:
        """Between solves, hand the mode, the hardness and the verdicts to the miner."""
        self.session.check_interrupt()
        self.status = read_status(self._run)
        if self._current.solved is None and not self.training:
            self.controls.apply(self.status)
            self.labels.update(self.status.labels_version, self.epoch)
            self.validation.use_labels(self.labels.images)

    def _solve(self) -> EpochPairs:
        self.session.progress("Choosing pairs")
        return self._early.take() or self.pair_miner.next_epoch_or_random(self.session.check_interrupt)

    def _solve_early(self, *, steps_remain: bool) -> None:
        """Start on the next epoch's pairs, unless it is known by now that they will not be used."""
        scalars = [values[0] for values in self._current.step_scalars.values()]
        if not (self.training and self._early.pays(scalars, steps_remain=steps_remain)):
            return
        now = read_status(self._run)
        in_force = self.pair_miner.mode, self.pair_miner.hardness, self.status.labels_version
        changed = (now.mode, now.hardness, now.labels_version) != in_force
        refreshes = now.refresh_requested or self._is_stale_in(self.epoch + 1)
        if not (refreshes or self.epoch == now.epochs_planned or changed):
            self._early.start()

    def _is_stale_in(self, epoch: int) -> bool:
        return epoch - self._refreshed_for >= self._refresh_every

    def _report_exceptions(self, pairs: EpochPairs) -> None:
        if pairs.fallback:
            self.session.report("warning", f"Epoch {self.epoch}: {pairs.fallback}")
        if pairs.sat_out and not self._reported_sitting_out:
            self.session.report(
                "note",
                f"One identity holds over half of the images, so {pairs.sat_out:,} of its images "
                "sit out each epoch, in rotation.",
            )
        self._reported_sitting_out = bool(pairs.sat_out)
        if pairs.solver == "approximate" and not self._reported_approximate:
            self._reported_approximate = True
            self.session.report("note", APPROXIMATE_NOTE)

    def _keep_to_budget(self) -> None:
        if thin_snapshots(self._run, self._disk_budget_mb * 1e6) and not self._thinning:
            self._thinning = True
            self.session.report(
                "note",
                f"The run has reached its disk budget of {self._disk_budget_mb:g} MB, so older cost matrices "
                "are being thinned. Pairs, distributions and curves all stay.",
            )


def _number(name: str, value: Any) -> float:
    try:
        return float(value.detach() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} must be a single number: {error}") from error
