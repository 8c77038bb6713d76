"""What a miner imports before it trains. The fork server imports it once, for all the miners that tests start."""

import gc
import sys

import numba  # noqa: F401
import torch

import miner.cli
import miner.training.entry  # noqa: F401

torch.optim.SGD([torch.zeros(1)])  # the first optimiser imports torch's compiler
assert "huggingface_hub" not in sys.modules, "it would not see the tests' variables, which keep it off the network"
gc.freeze()
