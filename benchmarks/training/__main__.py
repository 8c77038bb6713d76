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
from benchmarks.training.plan import METHODS, PLAN, RESULTS, SEEDS, Comparison
from benchmarks.training.tasks import TASKS
from benchmarks.training.trials import OURS, Trial, measure


def finalists(
    family: str, comparison: Comparison, run: Callable[[Trial], dict[str, Any]]
) -> list[tuple[str, dict[str, Any]]]:
    """The family's two best peers and options on validation identities, as the best there may not be on the test."""
    task, passes = comparison.tuned_on or (comparison.task, comparison.passes)
    grid = [(name, options) for name, peer in PEERS.items() if peer.family == family for options in peer.grid]
    return sorted(grid, key=lambda entry: -run(Trial(task, *entry, passes, 0, "val"))["precision_at_1"])[:2]


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=SEEDS)
    parser.add_argument("--passes", type=int, help="only the comparisons of this length")
    arguments = parser.parse_args()
    run = partial(measure, results=arguments.results, data=arguments.data)
    chosen = [each for each in PLAN if each.task in arguments.tasks and arguments.passes in (None, each.passes)]
    for seed in range(1, arguments.seeds + 1):
        for comparison in chosen:
            for method in (method for method in comparison.methods if method in arguments.methods):
                for entry in [(method, {})] if method in OURS else finalists(method, comparison, run):
                    run(Trial(comparison.task, *entry, comparison.passes, seed, "test"))


if __name__ == "__main__":
    main()
