"""Hard pairs for Siamese networks, chosen by linear assignment."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from miner.errors import InputError
    from miner.loops.auditing import audit
    from miner.loops.loader import PairLoader
    from miner.loops.monitor import Monitor
    from miner.loops.sampler import PairSampler
    from miner.loops.watch import watch
    from miner.mining.assignment import Assignment, assign
    from miner.mining.duals import lapjv
    from miner.mining.errors import Infeasible
    from miner.mining.pair_miner import EpochPairs, PairMiner

__all__ = [
    "Assignment",
    "EpochPairs",
    "Infeasible",
    "InputError",
    "Monitor",
    "PairLoader",
    "PairMiner",
    "PairSampler",
    "assign",
    "audit",
    "lapjv",
    "watch",
]

# Loaded on first use, so that `pair-miner status` pays for none of them.
_MODULES = {
    "Assignment": "mining.assignment",
    "EpochPairs": "mining.pair_miner",
    "Infeasible": "mining.errors",
    "InputError": "errors",
    "lapjv": "mining.duals",
    "Monitor": "loops.monitor",
    "PairLoader": "loops.loader",
    "PairMiner": "mining.pair_miner",
    "PairSampler": "loops.sampler",
    "assign": "mining.assignment",
    "audit": "loops.auditing",
    "watch": "loops.watch",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'miner' has no attribute {name!r}")
    return getattr(import_module(f"miner.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
