"""What the benchmark compares, most important first."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.training.peers import GRAPH, LIBRARY, MEMORY

RESULTS = Path(__file__).with_name("results.jsonl")
SEEDS = 3
PAIRS = ("mined", "random")
EVERYONE = (*PAIRS, LIBRARY, GRAPH, MEMORY)
METHODS = (*EVERYONE, "classic")


class Comparison(NamedTuple):
    task: str
    passes: int
    methods: tuple[str, ...] = EVERYONE
    tuned_on: tuple[str, int] | None = None  # a cheaper task and its passes, on which to tune the peers


_SMALLER = ("hangul-1500", 12)
# Fewer identities get more passes, by the square root, as they get more epochs from `train`.
BY_IDENTITIES = [
    Comparison("hangul-6000", 12, tuned_on=_SMALLER),
    Comparison("hangul-1500", 24, PAIRS),
    Comparison("hangul-600", 36, PAIRS),
    Comparison("hangul-150", 72, PAIRS),
]
PLAN = [
    *BY_IDENTITIES,
    Comparison("hangul-6000", 48, EVERYONE[1:], _SMALLER),
    Comparison("hangul-wrong", 12, PAIRS),
    Comparison("hangul-batch-32", 12, PAIRS),
    Comparison("han", 12, tuned_on=_SMALLER),
    Comparison("whales", 12),
    Comparison("omniglot", 24, METHODS),
    Comparison("omniglot-4", 24),
    Comparison("flukes", 48, METHODS),
    Comparison("cows", 12),
]
