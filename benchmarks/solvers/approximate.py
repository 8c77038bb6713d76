"""The tables of the approximate solver. A case is KIND:SIZE, of the kinds in `embeddings.DRAWN`."""

import argparse
import multiprocessing
import resource
import time
from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.solvers.embeddings import DIMENSIONS, DRAWN, Labelled, falling
from benchmarks.solvers.peers import row, timed
from miner.mining.costs import block_costs
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.mining.survey import NEAREST

_SAMPLED_ROWS = 1000


def _cases(arguments: argparse.Namespace, default: str) -> Iterator[tuple[str, int]]:
    for case in arguments.cases or default.split():
        kind, size = case.split(":")
        yield kind, int(size)


def _mine(labelled: Labelled, solver: str = "auto", *, survey: bool = False) -> tuple[EpochPairs, np.ndarray | None]:
    """A refresh and an epoch's pairs. With `survey`, as in a recorded run, also each image's nearest impostors."""
    miner = PairMiner(labelled[1], solver=solver)
    miner.refresh(labelled[0])
    nearest = miner.survey().nearest if survey else None
    return miner.next_epoch(), nearest


def _load_compiled_code() -> None:
    _mine(falling(21_000, 0), survey=True)


def _estimated_quality(pairs: EpochPairs) -> str:
    gained = (pairs.random_costs.mean() - pairs.different_costs.mean()) * len(pairs.different)
    return f"{gained / (gained + (pairs.estimated_gap or 0)):.1%}"


def _scaling_row(kind: str, size: int, seed: int) -> None:
    _load_compiled_code()
    seconds, (pairs, _) = timed(partial(_mine, DRAWN[kind](size, seed), survey=True), 3 if size < 50_000 else 1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    row(kind, f"{size:,}", f"{seconds:.1f} s", f"{peak:.1f} GB", _estimated_quality(pairs))


def scaling(arguments: argparse.Namespace) -> None:
    """Each row has a process of its own. Its memory includes the caller's embeddings."""
    row("Embeddings", "Images", "Time", "Peak memory", "Estimated quality")
    sizes = (40_000, 100_000, 400_000, 1_000_000)
    default = "falling:30000 clips:30000 " + " ".join(f"{k}:{n}" for k in ("falling", "isotropic") for n in sizes)
    for kind, size in _cases(arguments, default + " hubs:1000000"):
        child = multiprocessing.get_context("spawn").Process(target=_scaling_row, args=(kind, size, arguments.seed))
        child.start()
        child.join()


def quality(arguments: argparse.Namespace) -> None:
    """Quality is the share of the way from random pairs' mean cost to the optimum's."""
    row("Embeddings", "Images", "`auto`", "`auction`", "Quality", "Estimated")
    _load_compiled_code()
    for kind, size in _cases(arguments, "falling:100000 isotropic:100000 hubs:100000 clips:30000"):
        labelled = DRAWN[kind](size, arguments.seed)
        (ours, (pairs, _)), (exact, (best, _)) = (timed(partial(_mine, labelled, each)) for each in ("auto", "auction"))
        random, found, least = (
            costs.mean(dtype=float) for costs in (pairs.random_costs, pairs.different_costs, best.different_costs)
        )
        share = (random - found) / (random - least)
        row(kind, f"{size:,}", f"{ours:.1f} s", f"{exact:.1f} s", f"{share:.2%}", _estimated_quality(pairs))


def faiss(arguments: argparse.Namespace) -> None:
    """Our refresh, survey and pairs, against the fastest faiss index that finds as many of the nearest impostors."""
    row("Embeddings", "Images", "Recall of 8", "Ours, with the assignment", "faiss", "Its index", "Ratio")
    _load_compiled_code()
    for kind, size in _cases(arguments, "falling:100000"):
        labelled = embeddings, labels = DRAWN[kind](size, arguments.seed)
        ours, (_, nearest) = timed(partial(_mine, labelled, survey=True))
        assert nearest is not None
        sample = np.random.default_rng(0).choice(size, _SAMPLED_ROWS, replace=False)
        costs = np.where(labels[sample, None] == labels, np.inf, block_costs(embeddings[sample], embeddings))
        true = np.argpartition(costs, NEAREST)[:, :NEAREST]
        recall = _recall(true, nearest[sample])
        theirs, name = min(_faiss_times(embeddings, sample, true, recall))
        row(kind, f"{size:,}", f"{recall:.1%}", f"{ours:.1f} s", f"{theirs:.1f} s", name, f"{ours / theirs:.2f}")


def _recall(true: np.ndarray, found: np.ndarray) -> float:
    return float((true[:, :, None] == found[:, None]).any(axis=2).mean())


def _faiss_times(
    embeddings: np.ndarray, sample: np.ndarray, true: np.ndarray, recall: float
) -> Iterator[tuple[float, str]]:
    """Seconds to build each index and to search it for every image, at its fastest setting that reaches `recall`.

    Settings are tried on the sample, which is not timed. Nor is dropping each image's own identity from its results.
    """
    import faiss

    efforts = np.unique(np.geomspace(4, 1024, 25).astype(int)).tolist()
    lists = [int(factor * len(embeddings) ** 0.5) for factor in (1, 3)]
    indexes = {f"IVF{n},{codes}": "nprobe" for n in lists for codes in ("Flat", "PQ64x4fs,RFlat")} | {
        "HNSW16": "efSearch"
    }
    for name, effort_name in indexes.items():
        index = faiss.index_factory(DIMENSIONS, name, faiss.METRIC_INNER_PRODUCT)
        started = time.perf_counter()
        index.train(embeddings[:: max(1, len(embeddings) // (40 * lists[-1]))])
        index.add(embeddings)
        built, settings = time.perf_counter() - started, []
        for count in (2 * NEAREST, 4 * NEAREST, 8 * NEAREST):  # A refining index sorts these by their true costs.
            for effort in efforts:
                faiss.ParameterSpace().set_index_parameter(index, effort_name, effort)
                seconds, (_, found) = timed(partial(index.search, embeddings[sample], count))
                if _recall(true, found) >= recall:
                    settings.append((seconds, effort, count))
                    break
        if settings:
            _, effort, count = min(settings)
            faiss.ParameterSpace().set_index_parameter(index, effort_name, effort)
            yield built + timed(partial(index.search, embeddings, count))[0], f"{name}, {effort_name} {effort}"
