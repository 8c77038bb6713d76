"""What a miner imports before it trains. The fork server imports it once, for all the miners that tests start."""

import gc
import sys
from importlib import import_module

from miner.garbage import collect_garbage_less_often

collect_garbage_less_often()
for name in ("miner.cli", "miner.training.entry", "numba", "scipy.optimize"):
    import_module(name)
torch = import_module("torch")
torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports torch's compiler
assert "huggingface_hub" not in sys.modules, "it would not see the tests' variables, which keep it off the network"
gc.freeze()
