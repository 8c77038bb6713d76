"""lapjv, lap and SciPy, each timed in a child process that can be ended.

They use one core, and are timed by its CPU clock, so that other programs on the machine cannot make them look slow.
"""

import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import psutil
from lap import lapjv as lap_lapjv
from lapjv import lapjv
from scipy.optimize import linear_sum_assignment

# Each peer with the type that it computes in. Converting to that type is left out of its time.
PEERS: dict[str, tuple[Callable[[np.ndarray], np.ndarray], type]] = {
    "lapjv": (lambda cost: lapjv(cost)[0], np.float32),
    "SciPy": (lambda cost: linear_sum_assignment(cost)[1], np.float64),
    "lap": (lambda cost: lap_lapjv(cost, return_cost=False)[0], np.float64),
}


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def timed(
    work: Callable[[], Any], repeats: int = 1, clock: Callable[[], float] = time.perf_counter
) -> tuple[float, Any]:
    """The fewest seconds that `work` takes, and its last result."""
    seconds = []
    for _ in range(repeats):
        started = clock()
        result = work()
        seconds.append(clock() - started)
    return min(seconds), result


def time_peer(name: str, cost: np.ndarray, limit: float, repeats: int = 1) -> tuple[float, float] | None:
    """The peer's CPU seconds and total, or None if it was ended for taking over `limit` seconds a solve."""
    solve, dtype = PEERS[name]
    native: np.ndarray = cost.astype(dtype, copy=False)

    def run(reply: Connection) -> None:
        reply.send("started")
        reply.send(timed(lambda: solve(native), repeats, time.thread_time))

    context = multiprocessing.get_context("fork")  # The child shares the matrix.
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run, args=(sender,))
    child.start()
    sender.close()
    try:
        receiver.recv()
        while not receiver.poll(0.05):
            if sum(psutil.Process(child.pid).cpu_times()[:2]) > limit * repeats:
                return None
        seconds, columns = receiver.recv()
        return seconds, float(cost[np.arange(len(cost)), columns].sum(dtype=np.float64))
    finally:
        child.kill()
        child.join()
