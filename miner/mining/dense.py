"""The solvers that need the whole matrix: lapjv, and SciPy's."""

import os
import subprocess
import sys
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from miner.mining.cancelling import Checkpoint, in_background
from miner.mining.errors import Infeasible
from miner.mining.precision import LARGEST_COST, CostsTooLarge, rounding, tolerance
from miner.mining.problem import Assignment, Problem

SMALL = 200  # Up to this many rows a solve takes about a millisecond, and needs no process of its own.
_BYTES_PER_CELL = 26  # float64 here and twice in the child process, and two masks.
_CGROUP_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def has_lapjv() -> bool:
    return find_spec("lapjv") is not None


def check_fits(size: int) -> None:
    if size <= SMALL:
        return
    import psutil

    needed, available = _BYTES_PER_CELL * size**2, psutil.virtual_memory().available
    if _CGROUP_LIMIT.is_file() and (limit := _CGROUP_LIMIT.read_text().strip()).isdigit():
        available = min(available, int(limit))
    if needed > available:
        raise ValueError(
            f"solver 'lapjv' needs {needed / 1e9:,.1f} GB for a {size:,} x {size:,} matrix, and "
            f"{available / 1e9:,.1f} GB are available; 'auction' needs no matrix"
        )


def solve(problem: Problem, checkpoint: Checkpoint) -> Assignment:
    check_fits(len(problem))
    matrix = problem.matrix(checkpoint)
    if not matrix.min() > -np.inf:
        raise ValueError("cost holds NaN or minus infinity")
    if len(matrix) <= SMALL:
        return _solve_here(matrix, use_lapjv=has_lapjv() and not _has_near_ties(matrix))
    return _solve_in_child(matrix, checkpoint)


def _has_near_ties(matrix: np.ndarray) -> bool:
    """lapjv lowers a price by the difference between a row's best cells, again and again, however tiny that is."""
    ordered = np.sort(matrix, axis=1)
    largest = ordered.max(where=ordered < np.inf, initial=-np.inf)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = ordered[:, 1:8] - ordered[:, :-1][:, :7]
        return bool(((steps > 0) & (steps < 3e-7 * (largest - ordered[:, 0].min()))).any())


def _solve_here(matrix: np.ndarray, *, use_lapjv: bool) -> Assignment:
    allowed = matrix < np.inf
    low, high = matrix.min(), matrix.max(where=allowed, initial=-np.inf)
    if max(-low, high) > LARGEST_COST:
        raise CostsTooLarge
    if not allowed.all():
        _check_feasible(allowed)
    rows = np.arange(len(matrix))
    if use_lapjv and low < high:
        from lapjv import lapjv

        # lapjv mishandles inf. An assignment with a cell this dear costs more than any without.
        filled = np.where(allowed, matrix, high + (high - low) * len(matrix))
        columns, _, (_, _, duals) = lapjv(filled, force_doubles=True)
        chosen, filled = matrix[rows, columns], np.subtract(filled, duals, out=filled)
        slack = float((chosen - duals[columns] - filled.min(axis=1)).mean()) + rounding(chosen, duals)
        if slack <= tolerance(chosen, np.zeros(len(rows))):  # Else stand-ins for infinity cost it its precision.
            return Assignment(columns.astype(np.int64), float(chosen.sum()), len(rows) * slack, "lapjv", 1.0)

    from scipy.optimize import linear_sum_assignment

    columns = linear_sum_assignment(matrix)[1].astype(np.int64)
    chosen = matrix[rows, columns]
    # SciPy's method is exact and gives no duals, so its gap is only rounding.
    return Assignment(columns, float(chosen.sum()), len(rows) * rounding(chosen, chosen), "scipy", 1.0)


def _check_feasible(allowed: np.ndarray) -> None:
    """lapjv corrupts memory on an infeasible matrix."""
    if allowed.sum(axis=0).min() + allowed.sum(axis=1).min() >= len(allowed):  # Enough, by Hall's theorem.
        return
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching

    placed = np.count_nonzero(maximum_bipartite_matching(csr_array(allowed)) >= 0)
    if placed < len(allowed):
        raise Infeasible(f"no assignment exists: only {placed} of {len(allowed)} rows can have an allowed column")


def _solve_in_child(matrix: np.ndarray, checkpoint: Checkpoint) -> Assignment:
    """Neither solver can be interrupted, but a process can be ended."""
    code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; from {__name__} import serve; serve()"
    pipe = subprocess.PIPE
    child = subprocess.Popen([sys.executable, "-c", code], stdin=pipe, stdout=pipe, start_new_session=True)

    def exchange() -> tuple[bytes, bytes]:
        with child:
            assert child.stdin and child.stdout
            child.stdin.write(f"{len(matrix)} {int(has_lapjv())}\n".encode())
            child.stdin.write(matrix.data)
            child.stdin.flush()
            return child.stdout.readline(), child.stdout.read()

    try:
        header, columns = in_background(exchange, checkpoint)
    except BrokenPipeError:
        header = columns = b""
    finally:
        child.kill()
        child.wait()
    outcome, _, detail = header.decode().strip().partition(" ")
    if error := {"Infeasible": Infeasible, "CostsTooLarge": CostsTooLarge}.get(outcome):
        raise error(detail)
    if len(columns) != 8 * len(matrix):
        raise RuntimeError(f"the solver's process ended with code {child.returncode} and no result")
    total, gap = map(float, detail.split())
    return Assignment(np.frombuffer(columns, np.int64).copy(), total, gap, outcome, 1.0)


def serve() -> None:
    """The child's side of `_solve_in_child`."""
    size, use_lapjv = map(int, sys.stdin.buffer.readline().split())
    matrix = np.frombuffer(sys.stdin.buffer.read(8 * size * size)).reshape(size, size)
    # The pipe closes if the parent dies, and then nobody wants the answer.
    threading.Thread(target=lambda: os._exit(len(os.read(0, 1))), daemon=True).start()
    try:
        result = _solve_here(matrix, use_lapjv=bool(use_lapjv))
        reply = f"{result.solver} {result.total!r} {result.gap!r}\n".encode() + result.columns.tobytes()
    except (Infeasible, CostsTooLarge) as error:
        reply = f"{type(error).__name__} {error}\n".encode()
    sys.stdout.buffer.write(reply)
    sys.stdout.buffer.flush()
