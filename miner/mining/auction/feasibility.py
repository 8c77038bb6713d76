"""Whether the shortlisted cells hold any full assignment: on a graph with none, an auction never ends."""

import numpy as np
from numpy import int64

from miner.mining.auction.graph import Graph
from miner.mining.auction.scan import Scanner
from miner.mining.auction.shortlist import Shortlists
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import kernel
from miner.mining.errors import Infeasible
from miner.mining.problem import Problem

_RANDOM_SCANS = 8


def made_feasible(graph: Graph, matching: np.ndarray, scanner: Scanner, count: int) -> Graph:
    """The graph with cells added, `count` to a row, until `matching` can grow to a full one. Or raises Infeasible."""
    for _ in range(_RANDOM_SCANS):
        stuck = bottleneck(graph, matching, scanner.check_cancel)
        if stuck is None:
            return graph
        (rows, reached), cells = stuck, len(graph.columns)
        # With this tie width all costs tie, so each row picks other columns at random.
        others = scanner.scan(rows, np.where(reached, np.inf, 0.0), count, 1e300, columns=False)
        graph = graph.joined(others, columns=False)
        if len(graph.columns) == cells:
            raise _too_few_columns(len(rows), reached.sum())
    # Very few assignments exist, as in a triangular matrix, so random scans would take too long to find one.
    scanner.lines_read += 2 * len(matching)
    return graph.joined(_completed(scanner.problem, matching, scanner.check_cancel), columns=False)


def bottleneck(graph: Graph, assigned: np.ndarray, check_cancel: CancelCheck) -> tuple[np.ndarray, np.ndarray] | None:
    """Grows the matching `assigned` as far as it goes.

    Unless it is then full, returns some rows, and a mask of the fewer columns that are all they can reach.
    """
    size = len(assigned)
    owners = owners_of(assigned)
    while len(free := np.flatnonzero(assigned < 0)):
        check_cancel()
        parents, queue = np.full(size, -1), np.resize(free, size)
        reached = _grow(graph.starts, graph.columns, assigned, owners, parents, np.arange(size), queue, len(free))
        if (assigned[free] < 0).all():
            return np.sort(queue[:reached]), parents >= 0
    return None


def _completed(problem: Problem, assigned: np.ndarray, check_cancel: CancelCheck) -> Shortlists:
    """The cells of a full assignment, grown from the matching `assigned` over every allowed cell, at one bit each."""
    allowed = [
        int.from_bytes(row, "little")
        for _, block in problem.blocks(check_cancel)
        for row in np.packbits(block < np.inf, axis=1, bitorder="little")
    ]
    taken, owners = assigned.tolist(), owners_of(assigned).tolist()
    for root in np.flatnonzero(assigned < 0).tolist():
        check_cancel()
        parents: dict[int, int] = {}
        column = _nearest_free_column(root, allowed, owners, parents)
        while column >= 0:
            owners[column] = row = parents[column]
            taken[row], column = column, taken[row]
    cells = Shortlists.blank(np.arange(len(problem)), 0)
    cells.cells[:, 0] = taken
    for part, block in problem.blocks(check_cancel):
        cells.costs[part, :1] = np.take_along_axis(block, cells.cells[part, :1], axis=1)
    return cells


def _nearest_free_column(root: int, allowed: list[int], owners: list[int], parents: dict[int, int]) -> int:
    """A breadth-first search, which records in `parents` the row that reached each column."""
    rows, unseen = [root], (1 << len(owners)) - 1
    for row in rows:
        reached = allowed[row] & unseen
        unseen ^= reached
        while reached:
            column = reached.bit_length() - 1
            reached ^= 1 << column
            parents[column] = row
            if owners[column] < 0:
                return column
            rows.append(owners[column])
    raise _too_few_columns(len(rows), len(parents))


def _too_few_columns(rows: int, columns: int) -> Infeasible:
    return Infeasible(f"no assignment exists: {rows} rows allow only {columns} columns between them")


def owners_of(assigned: np.ndarray) -> np.ndarray:
    """Each column's row, or -1, given each row's column, or -1."""
    owners = np.full(len(assigned) + 1, -1)
    owners[assigned] = np.arange(len(assigned))
    return owners[:-1]


@kernel
def _grow(
    starts: np.ndarray,
    columns: np.ndarray,
    assigned: np.ndarray,
    owners: np.ndarray,
    parents: np.ndarray,
    roots: np.ndarray,
    queue: np.ndarray,
    queued: int,
) -> int:
    """A breadth-first search from every free row at once. Each tree stops at its first free column and takes it."""
    head = int64(0)
    while head < queued:
        i = queue[head]
        head += 1
        for e in range(starts[i], starts[i + 1]):
            if assigned[roots[i]] >= 0:
                break
            j = int64(columns[e])
            if owners[j] < 0:
                parents[j] = i
                while j >= 0:
                    owners[j] = row = parents[j]
                    assigned[row], j = j, assigned[row]
        if assigned[roots[i]] < 0:
            for e in range(starts[i], starts[i + 1]):
                j = int64(columns[e])
                if parents[j] < 0:
                    parents[j], roots[owners[j]], queue[queued] = i, roots[i], owners[j]
                    queued += 1
    return queued
