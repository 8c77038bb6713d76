"""Mining on a run's behalf: under the user's controls and verdicts, with everything recorded."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.mining.errors import Infeasible
from miner.mining.opening import next_pairs
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.runs import records
from miner.runs.records import EpochOutcome
from miner.runs.session import Session
from miner.runs.snapshots import kept_snapshots, thin_snapshots
from miner.runs.status import Status, read_status
from miner.runs.verdicts import apply_verdicts, read_verdicts


def training_labels(images: pd.DataFrame) -> np.ndarray:
    """Each image's identity, or None where it is unknown or the image is not for training."""
    trains = (images["role"] == "train") & (images["identity"] != "")
    return images["identity"].astype(object).where(trains, None).to_numpy()


@dataclass
class _OpenEpoch:
    reason: str | None = None  # for a refresh that is due
    pairs: EpochPairs | None = None  # solved, and not yet handed out
    training: bool = False
    scalars: defaultdict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    steps_done: int = 0
    embed_seconds: float = 0.0
    train_seconds: float = 0.0
    record_seconds: float = 0.0


class Recorder:
    """What `miner.loops.monitor.Monitor` does on rank 0. The time between its calls is what the run records."""

    def __init__(
        self,
        session: Session,
        pair_miner: PairMiner,
        images: pd.DataFrame,
        *,
        refresh_every: int,
        disk_budget_mb: float,
    ) -> None:
        self.session, self.pair_miner = session, pair_miner
        self.images = self._given_images = images
        self.labels_version = self._newest_labels_version = 0
        self.steps = 0  # in this epoch, if known
        self.on_pairs: Callable[[EpochPairs], object] = lambda pairs: None
        self._run = session.run
        self._refresh_every, self._disk_budget_mb = refresh_every, disk_budget_mb

        status = read_status(self._run)
        self.epochs_done = status.epochs_done
        self._dials: dict[str, object] = {}
        self._share_dials(status)
        records.roll_back(self._run, self.epochs_done)
        newest = self._run.query("SELECT refresh, first_epoch FROM refreshes ORDER BY refresh DESC LIMIT 1")
        self._refresh: int = newest[0]["refresh"] if newest else 0
        self._refreshed_for: int = newest[0]["first_epoch"] if newest else 0
        self._thinning = len(kept_snapshots(self._run)) < self._refresh
        self._sat_out = 0
        self._open = _OpenEpoch()
        self._mark = session.clock()
        session.mark_running()

    @property
    def epoch(self) -> int:
        """The epoch in progress, counted from 1."""
        return self.epochs_done + 1

    def refresh_due(self) -> bool:
        self.close()
        if self._take_controls():
            self._open.reason = "requested"
        elif self.pair_miner.embeddings is None or not self._refresh:
            self._open.reason = "start"
        elif self.epoch - self._refreshed_for >= self._refresh_every:
            self._open.reason = "stale"
        elif self._open.pairs is None:
            try:
                self._open.pairs = self._solve()  # the only way to learn of exhaustion
            except Infeasible:
                self._open.reason = "exhausted"
        if self._open.reason:
            self.session.progress("Embedding")
            self._lap()
        return self._open.reason is not None

    def refresh(self, embeddings: Any) -> None:
        self._open.pairs = None
        if self._take_controls():
            self.session.describe(refresh_requested=False)
            self._open.reason = "requested"
        self.pair_miner.refresh(embeddings, self.session.obey)
        self._open.embed_seconds += self._lap()
        self.session.progress("Surveying costs")
        survey = self.pair_miner.survey(self.session.obey)
        self._refresh += 1
        self._refreshed_for = self.epoch + self._open.training
        reason = self._open.reason or ("requested" if self._refresh > 1 else "start")
        assert self.pair_miner.embeddings is not None
        records.record_refresh(
            self._run, self._refresh, self._refreshed_for, reason, self.pair_miner.embeddings, survey
        )
        self._keep_to_budget()
        self._open.reason = None
        self._open.record_seconds += self._lap()

    def next_epoch(self) -> EpochPairs:
        self.close()
        if self._open.pairs is None:
            self._take_controls()
        pairs, self._open.pairs = self._open.pairs or self._solve(), None
        self._lap()
        records.record_pairs(
            self._run,
            self.epoch,
            0 if self.pair_miner.embeddings is None else self._refresh,
            pairs,
            len(self.images),
            hardness=self.pair_miner.hardness,
            labels_version=self.labels_version,
            embed_seconds=self._open.embed_seconds,
        )
        if pairs.fallback:
            self.session.report("warning", f"Epoch {self.epoch}: {pairs.fallback}")
        if pairs.sat_out and not self._sat_out:
            self.session.report(
                "note",
                f"One identity holds over half of the images, so {pairs.sat_out:,} of its images "
                "sit out each epoch, in rotation.",
            )
        self._sat_out, self._open.training = pairs.sat_out, True
        self.on_pairs(pairs)
        self._open.record_seconds += self._lap()
        self.session.progress(f"Training epoch {self.epoch}")
        return pairs

    def step(self, scalars: Mapping[str, Any]) -> None:
        for name, value in scalars.items():
            self._open.scalars[name].append(_detached(value))
        self._open.steps_done += 1
        self._open.train_seconds += self._lap()
        self.session.progress(f"Training epoch {self.epoch}", self._open.steps_done, self.steps)

    def finish(self, outcome: EpochOutcome) -> None:
        if not self._open.training:
            raise InputError("end_epoch needs an epoch in progress: call next_epoch, or iterate the sampler, first")
        scalars = {name: float(sum(values)) / len(values) for name, values in self._open.scalars.items()}
        scalars |= {name: float(_detached(value)) for name, value in outcome.scalars.items()}
        since_last_step = self._lap()
        records.record_outcome(
            self._run,
            self.epoch,
            replace(outcome, scalars=scalars),
            self._open.record_seconds,
            train_seconds=self._open.train_seconds if self._open.steps_done else since_last_step,
            validate_seconds=since_last_step if self._open.steps_done else 0.0,
        )
        self.session.echo(f"Epoch {self.epoch}: " + ", ".join(f"{name} {value:.4f}" for name, value in scalars.items()))
        self.epochs_done += 1
        self._open = _OpenEpoch()
        self._lap()

    def close(self) -> None:
        """Finish an epoch that the loop left open."""
        if self._open.training:
            self.finish(EpochOutcome({}))

    def _lap(self) -> float:
        """Seconds since the last lap."""
        before, self._mark = self._mark, self.session.clock()
        return self._mark - before

    def _take_controls(self) -> bool:
        """Hand the user's mode, hardness and verdicts to the miner, and return whether they ask for a refresh."""
        self.session.obey()
        status = read_status(self._run)
        if self._open.pairs is None and not self._open.training:
            self._share_dials(status)
            if status.labels_version != self._newest_labels_version:
                self._relabel(status.labels_version)
        return status.refresh_requested

    def _share_dials(self, status: Status) -> None:
        """The dashboard and the loop may both set the mode and the hardness. What changed last holds."""
        for name in ("mode", "hardness"):
            if (asked := getattr(status, name)) != self._dials.get(name):
                setattr(self.pair_miner, name, asked)
            elif (own := getattr(self.pair_miner, name)) != asked:
                self.session.describe(**{name: own})
            self._dials[name] = getattr(self.pair_miner, name)

    def _relabel(self, version: int) -> None:
        self._newest_labels_version = version
        verdicts = read_verdicts(self._run, version)
        images = apply_verdicts(self._given_images, verdicts)
        try:
            self.pair_miner.relabel(training_labels(images))
        except InputError as error:
            self.session.report("warning", f"The verdicts leave nothing to train on, so the labels stay: {error}.")
            return
        self.images, self.labels_version = images, version
        if not self._run.query("SELECT 1 FROM epochs WHERE labels_version = ?", version):
            self.session.report("note", f"Labels changed from epoch {self.epoch}. Verdicts in force: {len(verdicts)}.")

    def _solve(self) -> EpochPairs:
        self.session.progress("Choosing pairs")
        return next_pairs(self.pair_miner, self.session.obey)

    def _keep_to_budget(self) -> None:
        if thin_snapshots(self._run, self._disk_budget_mb * 1e6) and not self._thinning:
            self._thinning = True
            self.session.report(
                "note",
                f"The run has reached its disk budget of {self._disk_budget_mb:g} MB, so older cost matrices "
                "are being thinned. Pairs, distributions and curves all stay.",
            )


def _detached(value: Any) -> Any:
    """A tensor stays on its device until the epoch ends, so that no step waits for the GPU."""
    return value.detach().float() if hasattr(value, "detach") else value
