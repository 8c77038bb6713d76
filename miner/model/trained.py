"""A run's trained network, put to use on any data."""

from dataclasses import dataclass

import numpy as np

from miner.data.cache import load_pixels
from miner.data.catalog import Catalog
from miner.model.checkpoints import Checkpoint, chosen_epoch
from miner.model.devices import pick_device
from miner.model.embedding import embed
from miner.model.network import Embedder
from miner.progress import Progress
from miner.runs.run import Run


@dataclass(frozen=True)
class Model:
    run: Run
    network: Embedder
    epoch: int
    checkpoint: str  # which one, in words

    @classmethod
    def load(cls, run: Run, device: str = "auto") -> "Model":
        epoch, which = chosen_epoch(run)
        return cls(run, Checkpoint.read(run.checkpoint_file(epoch)).network().on(pick_device(device)), epoch, which)

    def embed(self, catalog: Catalog, progress: Progress) -> tuple[Catalog, np.ndarray]:
        """The catalog's readable images, and their embeddings."""
        shape = self.network.architecture
        pixels = load_pixels(catalog, (shape.width, shape.height), shape.channels, progress)
        return pixels.catalog, embed(self.network, pixels.take, np.arange(len(pixels)), progress)
