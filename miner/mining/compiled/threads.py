"""Runs kernels on several cores. Each job writes its own part of the result, so timing changes nothing."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numba

from miner.mining.cancelling import CancelCheck

_MOST_THREADS = 16


def in_threads[Part](job: Callable[[Part], object], parts: Sequence[Part], check_cancel: CancelCheck) -> None:
    threads = min(len(parts), _thread_count())
    if threads <= 1:
        for part in parts:
            check_cancel()
            job(part)
        return
    pool = ThreadPoolExecutor(threads)  # Kept no longer, so forking stays safe.
    try:
        for _ in pool.map(job, parts):
            check_cancel()
    finally:
        pool.shutdown(cancel_futures=True)


def _thread_count() -> int:
    """The cores that this process may use, or fewer if it was asked to share them, as torch would be."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(cores, int(asked) if asked.isdigit() else _MOST_THREADS)
