"""Runs functions in child processes: many jobs on every core, or one call that must be possible to end.

The children are plain interpreters, because multiprocessing would import the caller's script again (under
Streamlit, a page) and its workers outlive a killed parent.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from queue import SimpleQueue
from typing import Any

from miner.errors import InputError
from miner.garbage import collect_garbage_less_often
from miner.progress import Progress

_MAX_WORKERS = 16
_JOBS_WORTH_A_PROCESS = 100  # starting one takes about as long as this many small jobs
_CHECK_SECONDS = 0.05
_PARENT_CHECK_SECONDS = 0.2
_BROKEN_PIPE = (EOFError, OSError, pickle.UnpicklingError)


class ChildDied(RuntimeError):
    """A child process was killed or crashed before it answered."""


def call_in_child[Result](function: Callable[..., Result], *arguments: object, check: Callable[[], object]) -> Result:
    """`function(*arguments)`, for work that cannot be interrupted. `check` is called often, and ends it by raising."""
    with _children(1) as ((child,), threads):
        return _result(threads.submit(child.call, function, *arguments), check)


def map_in_parallel[Result](
    function: Callable[..., Result], jobs: Sequence[tuple], task: str, progress: Progress, batch_size: int = 32
) -> Generator[Result]:
    """`function(*job)` for each job, in order. Close the generator to end the workers early.

    A few jobs run on threads. Many get processes, as small images keep Python itself busy.
    """
    count = min(os.process_cpu_count() or 1, _MAX_WORKERS)
    in_children = count > 1 and len(jobs) > _JOBS_WORTH_A_PROCESS
    idle: SimpleQueue[Child] = SimpleQueue()

    def run_in_child(batch: Sequence[tuple]) -> list[Result]:
        child = idle.get()
        try:
            return child.call(_run_batch, function, batch)
        except ChildDied as error:
            first = batch[0][0]
            raise InputError(f"A worker process died, perhaps out of memory, at or soon after {first}.") from error
        finally:
            idle.put(child)

    run = run_in_child if in_children else partial(_run_batch, function)
    step = max(1, min(batch_size, len(jobs) // (8 * count))) if in_children else 1
    batches = (jobs[start : start + step] for start in range(0, len(jobs), step))
    pending: deque[Future[list[Result]]] = deque()
    with _children(count if in_children else 0, threads=count) as (children, threads):
        for child in children:
            idle.put(child)
        for done in range(0, len(jobs), step):
            # Only a few batches are in flight, so memory does not grow when the consumer is slower.
            pending.extend(threads.submit(run, batch) for batch in islice(batches, 3 * count - len(pending)))
            progress(task, done, len(jobs))
            yield from _result(pending.popleft(), partial(progress, task, done, len(jobs)))
        if jobs:
            progress(task, len(jobs), len(jobs))


def _run_batch[Result](function: Callable[..., Result], batch: Sequence[tuple]) -> list[Result]:
    return [function(*job) for job in batch]


def _result[Result](future: Future[Result], check: Callable[[], object]) -> Result:
    while wait([future], _CHECK_SECONDS).not_done:
        check()
    return future.result()


class Child:
    """A process that stays alive for one call after another, until it is closed or its parent ends."""

    def __init__(self) -> None:
        one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        self.process: subprocess.Popen[Any] = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | one_thread | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to act on
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    def call[Result](self, function: Callable[..., Result], *arguments: object) -> Result:
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((function, arguments), self.process.stdin, pickle.HIGHEST_PROTOCOL)
            self.process.stdin.flush()
            result, failure = pickle.load(self.process.stdout)
        except _BROKEN_PIPE as error:
            self.process.kill()
            raise ChildDied(f"A child process ended with code {self.process.wait()} and no result.") from error
        if failure:
            exception, child_traceback = failure
            raise exception from RuntimeError(f"In the child process:\n{child_traceback}")
        return result

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


@contextmanager
def _children(count: int, threads: int = 1) -> Iterator[tuple[list[Child], ThreadPoolExecutor]]:
    """Children, and the threads that wait for them. None of either is left afterwards."""
    children: list[Child] = []
    executor = ThreadPoolExecutor(threads)
    try:
        children.extend(Child() for _ in range(count))
        yield children, executor
    finally:
        for child in children:
            child.process.kill()
        executor.shutdown(cancel_futures=True)
        for child in children:
            child.close()


def _serve(parent_id: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    collect_garbage_less_often()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    threading.Thread(target=_exit_with_parent, args=[parent_id], daemon=True).start()
    with suppress(*_BROKEN_PIPE):  # the parent has gone
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            try:
                answer: tuple[object, object] = function(*arguments), None
            except Exception as error:
                answer = None, (error, traceback.format_exc())
            pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()
    os._exit(0)  # an orderly exit would try the broken pipe again, and complain


def _exit_with_parent(parent_id: int) -> None:
    """Polls, because on Windows importing NumPy or SciPy hangs while another thread waits for standard input."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_CHECK_SECONDS)
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
