"""A monitored loop, cut into the calls that another library's trainer makes. It is that trainer's batch sampler too."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from torch import distributed

from miner.errors import InputError
from miner.loops.loader import ItemsWithPairs, batches_with_pairs, check_length
from miner.loops.monitor import Monitor
from miner.loops.sampler import PairSampler
from miner.loops.watch import watch
from miner.mining.batches import count_batches
from miner.mining.pair_miner import PairMiner
from miner.runs.session import Stopped


class MiningHooks:
    """Costs come from the training batches' embeddings, so there is no embedding pass and epoch 1 is random."""

    def __init__(self, run: str | Path, labels: Any, dataset: Any, batch_size: int, options: Mapping[str, Any]) -> None:
        self.pair_miner = labels if isinstance(labels, PairMiner) else PairMiner(labels)
        check_length(dataset, self.pair_miner)
        self.batch_size = batch_size
        self.stopped = False  # by the dashboard
        self.scores: dict[str, float] = {}  # for the epoch in progress
        self._run, self._options = run, options
        self._watching = ExitStack()
        self._monitor: Monitor | None = None
        self._training = False

    def start(self, *, resume: bool, epochs: int | None) -> None:
        self.stopped = self._training = False
        options = {"resume": resume, "epochs": epochs if epochs and epochs > 0 else None, **self._options}
        self._monitor = self._watching.enter_context(watch(self._run, self.pair_miner, **options))
        if self._monitor.last_checkpoint:
            with np.load(self._monitor.last_checkpoint) as state:
                controls = self.pair_miner.mode, self.pair_miner.hardness
                self.pair_miner.load_state_dict(state)
                self.pair_miner.mode, self.pair_miner.hardness = controls

    def __len__(self) -> int:
        """Trainers ask before they start."""
        ranks = distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1
        size = (self._monitor or self.pair_miner).next_epoch_size
        return count_batches(size, self.batch_size, True, ranks) // ranks

    def __iter__(self) -> Iterator[ItemsWithPairs]:
        self.end_epoch()
        if self.stopped:
            return
        with self._noting_a_stop() as monitor:
            if monitor.epochs_done and monitor.refresh_due():
                with suppress(InputError):  # epochs that the trainer cut short have not yet shown every identity
                    monitor.refresh()
            yield from batches_with_pairs(PairSampler(monitor, self.batch_size))

    def after_batch(self, items: Any, outputs: Any) -> None:
        if not (isinstance(outputs, Mapping) and {"loss", "embeddings"} <= outputs.keys()):
            raise InputError("the training step must return {'loss': loss, 'embeddings': embeddings}")
        self._training = True
        with self._noting_a_stop() as monitor:
            monitor.update(items, outputs["embeddings"])
            monitor.step(loss=outputs["loss"])

    def end_epoch(self) -> None:
        """Does nothing between epochs. One that was stopped half way is not recorded."""
        if self._training and not self.stopped:
            with self._noting_a_stop() as monitor:
                monitor.save_checkpoint(self._save_miner)
                monitor.end_epoch(**self.scores)
        self._training, self.scores = False, {}

    def finish(self, error: BaseException | None = None) -> None:
        if error is None:
            self.end_epoch()
        error = error or (Stopped() if self.stopped else None)
        self._monitor = None
        self._watching.__exit__(type(error) if error else None, error, error.__traceback__ if error else None)

    def _save_miner(self, file: Path) -> None:
        state: dict[str, Any] = self.pair_miner.state_dict()
        with file.open("wb") as stream:
            np.savez(stream, **state)

    @contextmanager
    def _noting_a_stop(self) -> Iterator[Monitor]:
        """The trainer ends its own loop, so that it can still write its checkpoint."""
        if self._monitor is None:
            raise InputError("the mining callback's loader serves only a trainer that was given the callback")
        try:
            yield self._monitor
        except Stopped:
            self.stopped = True
