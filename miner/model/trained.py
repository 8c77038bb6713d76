"""A run's trained network, put to use on any data."""

from dataclasses import dataclass

from miner.model.checkpoints import Checkpoint, chosen_epoch
from miner.model.devices import pick_device
from miner.model.network import Embedder
from miner.runs.run import Run


@dataclass(frozen=True)
class Model:
    run: Run
    network: Embedder
    epoch: int
    checkpoint: str  # which one, in words

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> Model:
        epoch, which = chosen_epoch(run)
        return cls(run, Checkpoint.read(run.checkpoint_file(epoch)).network().on(pick_device(device)), epoch, which)
