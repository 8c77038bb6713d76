"""Runs a function over many jobs on every core.

Small images keep Python busy, so threads are not enough. The workers are plain child interpreters, because
multiprocessing would import the caller's script again (under Streamlit, a page) and its workers outlive a killed
parent. These end when their input pipe closes.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

from miner.errors import InputError
from miner.progress import Progress

Result = TypeVar("Result")

_MAX_WORKERS = 16
_JOBS_WORTH_A_PROCESS = 100  # starting one takes about as long as this many small jobs
_REPORT_SECONDS = 0.1


def map_in_parallel(
    function: Callable[..., Result], jobs: Sequence[tuple], task: str, progress: Progress, batch_size: int = 32
) -> Generator[Result, None, None]:
    """`function(*job)` for each job, in order. Close the generator to end the workers early."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(cores, _MAX_WORKERS)
    children = [_Child() for _ in range(count if count > 1 and len(jobs) > _JOBS_WORTH_A_PROCESS else 0)]
    idle: SimpleQueue[Callable[..., list[Result]]] = SimpleQueue()
    for i in range(count):
        idle.put(children[i].run if children else _run_batch)

    def run(batch: Sequence[tuple]) -> list[Result]:
        worker = idle.get()
        try:
            return worker(function, batch)
        finally:
            idle.put(worker)

    step = max(1, min(batch_size, len(jobs) // (8 * count))) if children else 1
    batches = (jobs[start : start + step] for start in range(0, len(jobs), step))
    pending: deque[Future[list[Result]]] = deque()
    threads = ThreadPoolExecutor(count)
    try:
        for done in range(0, len(jobs), step):
            # Only a few batches are in flight, so memory does not grow when the consumer is slower.
            pending.extend(threads.submit(run, batch) for batch in islice(batches, 3 * count - len(pending)))
            progress(task, done, len(jobs))
            while wait([pending[0]], _REPORT_SECONDS).not_done:
                progress(task, done, len(jobs))
            yield from pending.popleft().result()
        if jobs:
            progress(task, len(jobs), len(jobs))
    finally:
        for child in children:
            child.process.kill()
        threads.shutdown(cancel_futures=True)
        for child in children:
            child.close()


def _run_batch(function: Callable[..., Result], batch: Sequence[tuple]) -> list[Result]:
    return [function(*job) for job in batch]


class _Child:
    def __init__(self) -> None:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the parent to act on
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def run(self, function: Callable[..., Result], batch: Sequence[tuple]) -> list[Result]:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((function, batch), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError) as error:
            raise InputError(
                f"A worker process died, perhaps out of memory, at or soon after {batch[0][0]}."
            ) from error
        if isinstance(answer, Exception):
            raise answer
        return answer

    def close(self) -> None:
        self.process.communicate()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, OSError, pickle.UnpicklingError):  # the parent has gone
        while True:
            function, batch = pickle.load(sys.stdin.buffer)
            try:
                answer: object = _run_batch(function, batch)
            except Exception as error:
                answer = error
            pickle.dump(answer, answers)
            answers.flush()
    os._exit(0)  # an orderly exit would try the broken pipe again, and complain


if __name__ == "__main__":
    _serve()
