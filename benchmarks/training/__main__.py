"""python -m benchmarks.training OMNIGLOT RESULTS.jsonl

OMNIGLOT holds images_background and images_evaluation. Each trial is added to RESULTS, and none is run twice.
For each task, every peer is tuned on validation images, and the best goes on to the test images.
"""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.training.peers import PEERS
from benchmarks.training.tasks import TASKS, load_task
from benchmarks.training.trials import Trial, measure

BUDGETS, SEEDS, TUNING_PASSES = (12, 24, 48), (1, 2, 3), 24


def report(task: str, tuning: pd.DataFrame, tests: pd.DataFrame) -> None:
    print(f"\n{task}: each peer's best settings, on validation images after {TUNING_PASSES} passes")
    best = tuning.sort_values("precision_at_1", ascending=False).drop_duplicates("method")
    print(best[["method", "options", "precision_at_1", "map_at_r"]].to_string(index=False))
    print(f"\n{task}: on test images, over {len(SEEDS)} seeds")
    scores = tests.groupby(["method", "passes"], sort=False)[["precision_at_1", "map_at_r", "seconds"]]
    print(scores.agg(["mean", "std"]).round(4).to_string(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("omniglot", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--side", type=int, default=24, help="the images' height; the product's is 32")
    parser.add_argument("--filters", type=int, default=12, help="of the first layer; the product's has 32")
    parser.add_argument("--characters", type=int, default=240, help="to train on in the omniglot task")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="trials at once, each on one thread")
    arguments = parser.parse_args()
    arguments.results.touch()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        for task in arguments.tasks:
            load_task(task, arguments.omniglot, arguments.side, arguments.characters)  # fills the image cache
            grid = [(name, options) for name, peer in PEERS.items() for options in peer.grid]
            trials = [Trial(task, *entry, TUNING_PASSES, 0, "val") for entry in grid]
            tuning = pd.DataFrame(pool.map(partial(measure, arguments), trials))
            entries = [("default", {}), ("random", {}), grid[tuning["precision_at_1"].argmax()]]
            trials = [Trial(task, *entry, n, seed, "test") for entry in entries for n in BUDGETS for seed in SEEDS]
            trials += [Trial(task, "classic", {}, BUDGETS[-1], seed, "test") for seed in SEEDS]
            report(task, tuning, pd.DataFrame(pool.map(partial(measure, arguments), trials)))


if __name__ == "__main__":
    main()
