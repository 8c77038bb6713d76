"""Solving the next epoch's pairs in a thread, while the loop still trains, validates or writes its checkpoint."""

import os
import sys
import threading
import time
from collections.abc import Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import Any

import psutil

from miner.mining.arrays import is_tensor
from miner.mining.cancelling import POLL_SECONDS
from miner.mining.costs import METRICS
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.runs.session import Session


@dataclass(frozen=True)
class _Solve:
    fork: PairMiner
    pairs: Future[EpochPairs]
    cancelled: threading.Event


class EarlySolver:
    """It solves on a fork of the miner, so no checkpoint holds the solve, and a dropped one leaves no trace."""

    def __init__(self, session: Session, pair_miner: PairMiner) -> None:
        self._session, self._miner = session, pair_miner
        self._thread = session.cleanups.enter_context(ThreadPoolExecutor(1, "pair-miner-solve"))
        self._solve: _Solve | None = None
        self._last: EpochPairs | None = None
        self._hardness_moves = False  # as on a schedule, whose next value is not known yet
        session.cleanups.callback(self.drop)

    def follow(self, pairs: EpochPairs) -> None:
        """Call with each epoch's pairs."""
        self._hardness_moves = self._last is not None and self._last.hardness != pairs.hardness
        self._last = pairs

    def pays(self, step_scalars: Iterable[Any], *, steps_remain: bool) -> bool:
        """Whether to `start` now. A step's scalars, such as its loss, show where the loop trains."""
        last = self._last
        if self._solve or not last or last.mode != "lap" or self._hardness_moves:
            return False
        if not any(is_tensor(value) and not value.is_cpu for value in step_scalars):
            return has_spare_core()
        # A scan on the GPU takes up to 1 GB, which a training step may need.
        return not (steps_remain and last.solver in ("auction", "approximate") and self._miner.metric in METRICS)

    def start(self) -> None:
        fork, cancelled = self._miner.fork(), threading.Event()

        def check_cancel() -> None:
            if cancelled.is_set() or self._session.interrupted:  # a pause frees the cores too
                raise CancelledError

        self._solve = _Solve(fork, self._thread.submit(fork.next_epoch, check_cancel), cancelled)

    def drop(self) -> None:
        """Waits for the solve to end, so that two never hold their memory at once."""
        solve, self._solve = self._solve, None
        if solve:
            solve.cancelled.set()
            wait([solve.pairs])

    def take(self) -> EpochPairs | None:
        """As the miner's `next_epoch`, with the seconds that were left to wait. None if the solve no longer holds."""
        solve, started = self._solve, time.perf_counter()
        if not (solve and self._miner.is_unchanged_since(solve.fork)):
            self.drop()
            return None
        while not wait([solve.pairs], POLL_SECONDS).done:
            self._session.check_interrupt()
        self._solve = None
        try:
            pairs = solve.pairs.result()
        except CancelledError:
            return None
        self._miner.adopt(solve.fork)
        return replace(pairs, seconds=time.perf_counter() - started)


def has_spare_core() -> bool:
    """Whether training on the CPU leaves one idle. On a busy core, a solve would hold up all of torch's threads."""
    torch = sys.modules.get("torch")
    if torch is None:  # nothing says how many cores the loop uses
        return False
    cores = min(psutil.cpu_count(logical=False) or 1, os.process_cpu_count() or 1)
    return cores > torch.get_num_threads() * int(os.environ.get("LOCAL_WORLD_SIZE", 1))
