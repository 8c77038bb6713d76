"""Gradient descent on an epoch's batches."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from miner.mining.batches import Batch
from miner.runs.settings import Settings
from miner.training.augmentation import augment
from miner.training.checkpoints import Checkpoint, optimiser_tensors, restore_optimiser
from miner.training.dataset import Dataset
from miner.training.devices import half_precision
from miner.training.embedding import feed
from miner.training.losses import Targets
from miner.training.network import Embedder
from miner.training.recipes import RECIPES

WEIGHT_DECAY = 0.05
WARM_UP = 0.05  # of a cycle


class Cycle(NamedTuple):
    """The epochs over which the learning rate warms up and then falls to nothing."""

    start: float
    end: float

    def share_of_peak(self, epochs_done: float) -> float:
        elapsed = (epochs_done - self.start) / (self.end - self.start)
        return min(1, elapsed / WARM_UP) * (1 + math.cos(math.pi * elapsed)) / 2


class Step(NamedTuple):
    loss: torch.Tensor
    costs: torch.Tensor  # (2, p): of the batch's matching and different pairs, as trained on


class Learner:
    """The network with all that its training has to remember."""

    def __init__(self, network: Embedder, dataset: Dataset, settings: Settings, device: torch.device) -> None:
        assert settings.epochs is not None and settings.lr
        self.network = network.on(device)
        self.loss = RECIPES[settings.recipe].loss().to(device)
        self.cycle = Cycle(0, settings.epochs)
        self._dataset, self._settings, self._device, self._peak_rate = dataset, settings, device, settings.lr
        self._codes = np.stack([pd.factorize(dataset.table[column])[0] for column in ("identity", "view")])
        parameters = [*self.network.parameters(), *self.loss.parameters()]
        groups = [
            {"params": [weights for weights in parameters if weights.ndim > 1], "weight_decay": WEIGHT_DECAY},
            {"params": [scales for scales in parameters if scales.ndim <= 1], "weight_decay": 0.0},
        ]
        self._optimiser = torch.optim.AdamW(groups, lr=settings.lr, fused=device.type != "mps")
        self._scaler = torch.GradScaler("cuda", enabled=half_precision(device) == torch.float16)

    @torch.no_grad()
    def settle_statistics(self, images: np.ndarray, obey: Callable[[], None]) -> None:
        """Fit the new normalisation layers to the data. Without this, the first costs would all be near zero."""
        fresh = self.network if self.network.architecture.backbone == "builtin" else self.network.neck
        layers = [layer for layer in fresh.modules() if isinstance(layer, torch.nn.modules.batchnorm._BatchNorm)]
        self.network.eval()
        for layer in layers:
            layer.train().momentum = None  # a plain average
        sample = np.random.default_rng(self._settings.seed).permutation(images)[:256]
        for pixels in feed(self._dataset.take, np.array_split(sample, -(-len(sample) // 32)), self._device):
            self.network(pixels)
            obey()
        for layer in layers:
            layer.momentum = 0.1

    def train(self, epochs_done: int, batches: list[Batch]) -> Iterator[Step]:
        self.network.train()
        pixels = feed(self._dataset.take, [batch.images for batch in batches], self._device)
        for step, (batch, images) in enumerate(zip(batches, pixels, strict=True)):
            for group in self._optimiser.param_groups:
                group["lr"] = self._peak_rate * self.cycle.share_of_peak(epochs_done + (step + 0.5) / len(batches))
            arrays = (batch.matching, batch.different, *self._codes[:, batch.images])
            targets = Targets(*(torch.from_numpy(array).to(self._device, non_blocking=True) for array in arrays))
            embeddings = self.network(augment(images, self._settings))
            loss = self.loss(embeddings, targets)
            self._optimiser.zero_grad()
            self._scaler.scale(loss).backward()
            self._scaler.step(self._optimiser)
            self._scaler.update()
            with torch.no_grad():
                costs = self.loss.costs(embeddings, torch.stack([targets.matching, targets.different]))
            yield Step(loss.detach(), costs)

    def checkpoint(self) -> Checkpoint:
        groups = {
            "network": self.network.state_dict(),
            "loss": self.loss.state_dict(),
            "optimiser": optimiser_tensors(self._optimiser),
        }
        architecture = asdict(self.network.architecture)
        return Checkpoint(groups, {"architecture": architecture, "cycle": self.cycle, "amp": self._scaler.state_dict()})

    def restore(self, checkpoint: Checkpoint, epochs_done: int) -> None:
        """Take up a checkpoint's training state. A new number of epochs starts a new cycle from here."""
        self.loss.load_state_dict(checkpoint.groups["loss"])
        restore_optimiser(self._optimiser, checkpoint.groups["optimiser"])
        if checkpoint.notes["amp"]:
            self._scaler.load_state_dict(checkpoint.notes["amp"])
        earlier = Cycle(*checkpoint.notes["cycle"])
        self.cycle = earlier if earlier.end == self.cycle.end else Cycle(epochs_done, self.cycle.end)
