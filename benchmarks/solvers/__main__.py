"""Prints a table of docs/solver.md or docs/method.md as Markdown rows. Needs the `benchmarks` extra, and Linux."""

import argparse
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.solvers import families
from benchmarks.solvers.peers import PEERS, time_peer, timed
from miner.mining.assignment import assign
from miner.mining.hardness import SAMPLED_ROWS, noise_width
from miner.mining.pair_miner import PairMiner

EPOCHS = 5
MIDDLE_HARDNESS = 0.6


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def stored(arguments: argparse.Namespace) -> None:
    row("Costs", *PEERS, "`assign`", "Speed-up", "Scans", "Gap per row")
    for name in arguments.cases or families.FAMILIES:
        cost = families.FAMILIES[name](arguments.data, arguments.size)
        seconds, result = timed(partial(assign, cost), repeats=9)
        fastest, cells = arguments.limit, {}
        # The likely winner goes first, so that the others can be ended once they are slower.
        for peer in sorted(PEERS, key=lambda peer: peer != ("SciPy" if "saturated" in name else "lapjv")):
            if outcome := time_peer(peer, cost, fastest):
                fastest, cells[peer] = min(fastest, outcome[0]), f"{outcome[0]:.1f} s"
                if outcome[1] < result.total - result.gap:
                    raise SystemExit(f"{name}: {peer} found {outcome[1]}, below the bound of {result}")
            else:
                cells[peer] = f"over {fastest:.1f} s"
        ratio = f"{'over ' if fastest == arguments.limit else ''}{fastest / seconds:.0f}x"
        row(
            name,
            *map(cells.get, PEERS),
            f"{seconds:.2f} s",
            ratio,
            f"{result.scans:.2f}",
            f"{result.gap / len(cost):.0e}",
        )


def mine(embeddings: np.ndarray, labels: np.ndarray, hardness: float, count: int) -> float:
    """Refreshes, mines `count` epochs, and returns the scans that they took."""
    miner = PairMiner(labels, hardness)
    miner.refresh(embeddings)
    return sum(miner.next_epoch().scans for _ in range(count))


def mine_with_lapjv(labelled: families.Labelled, hardness: float) -> None:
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
    for case in arguments.cases or [f"{stage}:{h}" for stage in ("early", "late") for h in (1, MIDDLE_HARDNESS)]:
        stage, hardness = case.split(":")
        labelled = families.real(arguments.data, stage, arguments.size)
        ours, scans = timed(partial(mine, *labelled, float(hardness), EPOCHS), repeats=5)
        theirs, _ = timed(partial(mine_with_lapjv, labelled, float(hardness)), clock=time.thread_time)
        row(stage, hardness, f"{theirs:.1f} s", f"{ours:.2f} s", f"{theirs / ours:.0f}x", f"{scans:.2f}")


def multiply(embeddings: np.ndarray, height: int) -> None:
    block = np.empty((height, len(embeddings)), np.float32)
    for start in range(0, len(embeddings), height):
        rows = embeddings[start : start + height]
        np.matmul(rows, embeddings.T, out=block[: len(rows)])


def large(arguments: argparse.Namespace) -> None:
    row("Hardness", "Matrix product", "First epoch", "Ratio", "Scans", "Peak memory")
    embeddings, labels = families.synthetic(100_000, 20_000, 0.7)
    mine(embeddings[:1000], labels[:1000], 1, 1)  # Loads the compiled code.
    product, _ = timed(partial(multiply, embeddings, 512))
    for hardness in arguments.cases or [MIDDLE_HARDNESS, 1]:
        seconds, scans = timed(partial(mine, embeddings, labels, float(hardness), 1))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        row(
            hardness,
            f"{product:.1f} s",
            f"{seconds:.1f} s",
            f"{seconds / product:.1f}x",
            f"{scans:.2f}",
            f"{peak:.2f} GB",
        )


def small(arguments: argparse.Namespace) -> None:
    """Each cell is `auto` / the faster of lapjv and SciPy, in ms, starred if over both 1.5 times that and 2 ms."""
    sizes = (50, 100, 200, 300, 500, 700, 1000, 2000)
    row("Costs", *sizes)
    for name in arguments.cases or ["early-l2", "late-l2", "late-noise", "saturated-90", "saturated-99.8", "uniform"]:
        cells = []
        for size in sizes:
            cost, repeats = families.FAMILIES[name](arguments.data, size), 21 if size < 1000 else 5
            ours, _ = timed(partial(assign, cost), repeats)
            theirs = arguments.limit
            for peer in ("SciPy", "lapjv"):
                theirs = min(theirs, (time_peer(peer, cost, 2 * theirs + 0.01, repeats) or [theirs])[0])
            cells.append(f"{ours * 1e3:.1f} / {theirs * 1e3:.1f}{' *' if ours > max(1.5 * theirs, 0.002) else ''}")
        row(name, *cells)


def ranks(arguments: argparse.Namespace) -> None:
    """The median rank of the mined partners among each image's impostors."""
    dial = (0, 0.2, 0.4, 0.6, 0.8, 1)
    row("Hardness", *dial)
    for stage in arguments.cases or ["early", "late"]:
        embeddings, labels = families.real(arguments.data, stage, arguments.size)
        cost, cells = families.matrix((embeddings, labels), "cosine"), []
        for hardness in dial:
            miner = PairMiner(labels, hardness)
            miner.refresh(embeddings)
            a, b = miner.next_epoch().different.T
            cells.append(f"{np.median(1 + (cost[a] < cost[a, b, None]).sum(axis=1)):,.0f}")
        row(stage, *cells)


def main() -> None:
    tables = {table.__name__: table for table in (stored, epochs, large, small, ranks)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.solvers", description=__doc__)
    parser.add_argument("data", type=Path, help="folder with embeddings-early.npz and embeddings-late.npz")
    parser.add_argument("table", choices=tables)
    parser.add_argument("cases", nargs="*", help="only these rows: families, STAGE:HARDNESS, or hardnesses")
    parser.add_argument("--size", type=int, default=13_620, help="n, for stored, epochs and ranks")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a peer is ended")
    arguments = parser.parse_args()
    tables[arguments.table](arguments)


if __name__ == "__main__":
    main()
