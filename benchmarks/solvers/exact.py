"""The tables of the exact solver."""

import argparse
import time
from functools import partial

import numpy as np

from benchmarks.solvers import families
from benchmarks.solvers.embeddings import Labelled
from benchmarks.solvers.peers import PEERS, row, time_peer, timed
from miner.mining.assignment import assign
from miner.mining.hardness import SAMPLED_ROWS, noise_width
from miner.mining.pair_miner import PairMiner

EPOCHS = 5
ENOUGH = 42  # A peer is ended once it has taken this many times as long as `assign`.


def stored(arguments: argparse.Namespace) -> None:
    row("Costs", "Fastest peer", "`assign`", "Speed-up", "Scans", "Gap per row")
    for name in arguments.cases or families.FAMILIES:
        cost = families.FAMILIES[name](arguments.size)
        assign(families.FAMILIES[name](400))  # Loads the compiled code.
        seconds, result = timed(partial(assign, cost), repeats=3)
        fastest, winner = min(arguments.limit, ENOUGH * seconds), ""
        # The likely winner goes first, so that the others can be ended once they are slower.
        for peer in sorted(PEERS, key=lambda peer: peer != ("SciPy" if "saturated" in name else "lapjv")):
            if outcome := time_peer(peer, cost, fastest):
                fastest, winner = min((fastest, winner), (outcome[0], peer))
                if outcome[1] < result.total - result.gap:
                    raise SystemExit(f"{name}: {peer} found {outcome[1]}, below the bound of {result}")
        theirs = f"{winner}, {fastest:.1f} s" if winner else f"All over {fastest:.1f} s"
        ratio = f"{'' if winner else 'over '}{fastest / seconds:.0f}x"
        row(name, theirs, f"{seconds:.2f} s", ratio, f"{result.scans:.2f}", f"{result.gap / len(cost):.0e}")


def mine(embeddings: np.ndarray, labels: np.ndarray, hardness: float, count: int) -> float:
    """Refreshes, mines `count` epochs, and returns the scans that they took."""
    miner = PairMiner(labels, hardness)
    miner.refresh(embeddings)
    return sum(miner.next_epoch().scans for _ in range(count))


def mine_with_lapjv(labelled: Labelled, hardness: float) -> None:
    cost = families.matrix(labelled, "cosine")
    if hardness < 1:
        width = np.float32(noise_width(cost[:: len(cost) // SAMPLED_ROWS], hardness))
        cost += width * np.random.default_rng(0).random(cost.shape, np.float32)
    rows = np.arange(len(cost))
    for _ in range(EPOCHS):
        columns = PEERS["lapjv"][0](cost)
        cost[rows, columns] = cost[columns, rows] = np.inf


def epochs(arguments: argparse.Namespace) -> None:
    row("Embeddings", "Hardness", "Matrix and lapjv", "`PairMiner`", "Speed-up", "Scans in all")
    for case in arguments.cases or ["late:0.6"]:
        stage, hardness = case.split(":")
        labelled = families.whales(stage, arguments.size)
        ours, scans = timed(partial(mine, *labelled, float(hardness), EPOCHS), repeats=3)
        theirs, _ = timed(partial(mine_with_lapjv, labelled, float(hardness)), clock=time.thread_time)
        row(stage, hardness, f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.0f}x", f"{scans:.2f}")


def small(arguments: argparse.Namespace) -> None:
    """Each cell is `auto` / the faster of lapjv and SciPy, in ms."""
    sizes = (100, 300, 500, 1000, 2000)
    row("Costs", *sizes)
    for name in arguments.cases or ["late-l2", "saturated-99.8", "uniform"]:
        cells = []
        for size in sizes:
            cost, repeats = families.FAMILIES[name](size), 21 if size < 1000 else 5
            ours, _ = timed(partial(assign, cost), repeats)
            theirs = arguments.limit
            for peer in ("SciPy", "lapjv"):
                theirs = min(theirs, (time_peer(peer, cost, 2 * theirs + 0.01, repeats) or [theirs])[0])
            cells.append(f"{ours * 1e3:.1f} / {theirs * 1e3:.1f}")
        row(name, *cells)


def ranks(arguments: argparse.Namespace) -> None:
    """The median rank of the mined partners among each image's impostors."""
    dial = (0, 0.2, 0.4, 0.6, 0.8, 1)
    row("Hardness", *dial)
    for stage in arguments.cases or ["early", "late"]:
        embeddings, labels = families.whales(stage, arguments.size)
        cost, cells = families.matrix((embeddings, labels), "cosine"), []
        for hardness in dial:
            miner = PairMiner(labels, hardness)
            miner.refresh(embeddings)
            a, b = miner.next_epoch().different.T
            cells.append(f"{np.median(1 + (cost[a] < cost[a, b, None]).sum(axis=1)):,.0f}")
        row(stage, *cells)
