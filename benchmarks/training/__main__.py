"""OMP_NUM_THREADS=1 python -m benchmarks.training DATA [--tasks NAME ...] [--methods NAME ...] [--seeds N] [--passes N]

DATA holds omniglot/images_{background,evaluation} and cows/train. The other tasks are drawn, and need nothing in it.
Every trial is added to the results file, and none is run twice, so the command can be stopped and started again.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.training.peers import PEERS
from benchmarks.training.plan import METHODS, PLAN, RESULTS, Tuning
from benchmarks.training.tasks import TASKS
from benchmarks.training.trials import OURS, Trial, measure


def best_peer(family: str, tuning: Tuning, run: Callable[[Trial], dict[str, Any]]) -> tuple[str, dict[str, Any]]:
    """The family's best peer, and its options."""

    def errors(entry: tuple[str, dict[str, Any]], task: str, seed: int, split: str) -> float:
        return 1 - run(Trial(task, *entry, tuning.passes, seed, split))["precision_at_1"]

    grid = [(name, options) for name, peer in PEERS.items() if peer.family == family for options in peer.grid]
    grid.sort(key=partial(errors, task=tuning.task, seed=0, split="val"))
    if tuning.final_task:
        return min(grid[:2], key=partial(errors, task=tuning.final_task, seed=1, split="test"))
    return grid[0]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, help="for every method, in place of the plan's")
    parser.add_argument("--passes", type=int, help="only the comparisons of this length")
    arguments = parser.parse_args()
    run = partial(measure, results=arguments.results, data=arguments.data)
    chosen = [each for each in PLAN if each.task in arguments.tasks and arguments.passes in (None, each.passes)]
    for comparison in chosen:
        for method in (method for method in comparison.seeds if method in arguments.methods):
            tuning = None if method in OURS else comparison.tuning
            entry = best_peer(method, tuning, run) if tuning else (method, {})
            for seed in range(1, (arguments.seeds or comparison.seeds[method]) + 1):
                run(Trial(comparison.task, *entry, comparison.passes, seed, "test"))


if __name__ == "__main__":
    main()
