"""What the benchmark compares, most important first."""

from pathlib import Path
from typing import NamedTuple

from benchmarks.training.peers import GRAPH, LIBRARY, MEMORY

RESULTS = Path(__file__).with_name("results.jsonl")
PAIRS = ("mined", "random")
METHODS = (*PAIRS, "mined-exactly", LIBRARY, GRAPH, MEMORY, "classic")


class Tuning(NamedTuple):
    """Where every setting of a peer is scored on validation identities."""

    task: str
    passes: int
    # A smaller task can mislead. So its two best settings are both tested on this one, and the better goes on.
    final_task: str | None = None


class Comparison(NamedTuple):
    task: str
    passes: int
    seeds: dict[str, int]  # how many, for each method
    tuning: Tuning | None = None


def _pairs(seeds: int) -> dict[str, int]:
    return dict.fromkeys(PAIRS, seeds)


_ON_SYLLABLES = Tuning("hangul-1500", 12, final_task="hangul-6000")
_ON_OMNIGLOT, _ON_FLUKES = Tuning("omniglot", 12), Tuning("flukes", 24)
_PEERS = {LIBRARY: 3, GRAPH: 3}
_BEST = _pairs(3) | _PEERS
# Fewer identities get more passes, by the square root, as they get more epochs from `train`.
BY_IDENTITIES = [
    Comparison("hangul-6000", 12, {"mined": 5, "mined-exactly": 5, "random": 3} | _PEERS | {MEMORY: 1}, _ON_SYLLABLES),
    Comparison("hangul-1500", 24, _pairs(2)),
    Comparison("hangul-600", 36, _pairs(2)),
    Comparison("hangul-150", 72, _pairs(1)),
]
PLAN = [
    *BY_IDENTITIES,
    Comparison("hangul-6000", 48, {"random": 1, LIBRARY: 1, GRAPH: 1}, _ON_SYLLABLES),
    Comparison("hangul-wrong", 12, _pairs(1)),
    Comparison("hangul-batch-32", 12, _pairs(1)),
    Comparison("han", 12, _pairs(1)),
    Comparison("whales", 12, _pairs(2) | {GRAPH: 2}, _ON_FLUKES),
    Comparison("omniglot", 24, _BEST, _ON_OMNIGLOT),
    Comparison("flukes", 48, _BEST | {"classic": 1}, _ON_FLUKES),
    Comparison("cows", 12, _pairs(2) | {LIBRARY: 2}, _ON_OMNIGLOT),
]
