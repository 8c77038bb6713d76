"""Gradient descent on an epoch's batches."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import distributed, nn
from torch.nn import functional
from torch.nn.parallel import DistributedDataParallel

from miner.mining.batches import Batch
from miner.mining.cancelling import CancelCheck, never_cancel
from miner.model.capabilities import gradient_scaler, scaled_step
from miner.model.checkpoints import Checkpoint, optimiser_tensors, restore_optimiser
from miner.model.embedding import TakePixels, cpu_bfloat16, embed, feed
from miner.model.network import Embedder, untrained_batch_norms
from miner.progress import Progress
from miner.runs.settings import BUILTIN_BACKBONE, Settings
from miner.training.augmentation import augment, reorient
from miner.training.losses import Loss, Targets
from miner.training.optimisers import make_optimisers
from miner.training.recipes import RECIPES, chosen_loss

WARM_UP, COOL_DOWN = 0.05, 0.5  # shares of a cycle


class Cycle(NamedTuple):
    """The epochs over which the learning rate warms up, holds, and then falls to nothing."""

    start: float
    end: float

    def share_of_peak(self, epochs_done: float) -> float:
        elapsed = (epochs_done - self.start) / (self.end - self.start)
        return min(1, elapsed / WARM_UP, (1 - elapsed) / COOL_DOWN)

    def augmentation_strength(self, epochs_done: float, fade_epochs: float) -> float:
        """Distortions hide the small differences between look-alikes, so the last epochs do without them.

        A few epochs of plain images are too few to learn them by heart.
        """
        fade = min(fade_epochs, COOL_DOWN * (self.end - self.start))
        return min(1, (self.end - epochs_done) / fade) if fade else 1


class Step(NamedTuple):
    loss: torch.Tensor
    costs: torch.Tensor  # (2, p): of the batch's matching and different pairs, as trained on
    embeddings: torch.Tensor  # (k, dimensions): of the batch's images, detached
    upright: bool = True  # if not, the batch was mirrored or turned, and its embeddings fit no other batch's


class Objective(nn.Module):
    """The network and its loss as one module, so that DistributedDataParallel keeps both in step."""

    def __init__(self, network: Embedder, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, inputs: torch.Tensor, targets: Targets) -> Step:
        """`inputs` are images, or the backbone's features of them."""
        with cpu_bfloat16(self.network):
            embeddings = self.network.head(inputs) if inputs.ndim == 2 else self.network(inputs)
        embeddings = functional.normalize(embeddings.float())
        with torch.no_grad():
            costs = self.loss.costs(embeddings, torch.stack([targets.matching, targets.different]))
        return Step(self.loss(embeddings, targets), costs, embeddings.detach())


class Learner:
    """The network with all that its training has to remember."""

    def __init__(
        self,
        network: Embedder,
        take: TakePixels,
        settings: Settings,
        device: torch.device,
        loss: Loss | None = None,
        *,
        identities: Iterable[str] = (),
    ) -> None:
        """`identities` are the labels as given, before any verdict. `loss` takes the place of the settings' own."""
        assert settings.epochs is not None and settings.lr
        self.network = network.on(device)
        self._identities = sorted(set(identities))
        self.loss = (loss or chosen_loss(settings)(network.architecture.dimensions, len(self._identities))).to(device)
        self.cycle, self.fade_epochs = Cycle(0, settings.epochs), RECIPES[settings.recipe].fade_epochs
        self._take, self._settings, self.device = take, settings, device
        self._from_scratch = network.architecture.backbone == BUILTIN_BACKBONE
        self._optimisers = make_optimisers(self.network, self.loss, settings.lr, from_scratch=self._from_scratch)
        self._scaler = gradient_scaler(device)
        self.is_resumed = False
        self._ever_trained: set[str] = set()  # names of the network's weights, before this process

    @torch.no_grad()
    def settle_statistics(self, images: np.ndarray, check_cancel: CancelCheck = never_cancel) -> None:
        """Fit the new normalisation layers to the data. Without this, the first costs would all be near zero."""
        momenta = {layer: layer.momentum for layer in untrained_batch_norms(self.network)}
        self.network.eval()
        for layer in momenta:
            layer.train().momentum = None  # a plain average
        sample = np.random.default_rng(self._settings.seed).permutation(images)[:256]
        for pixels in feed(self._take, np.array_split(sample, -(-len(sample) // 32)), self.device):
            self.network(pixels)
            check_cancel()
        for layer, momentum in momenta.items():
            layer.momentum = momentum

    def begin_epoch(self, epochs_done: int, labelled: pd.DataFrame) -> None:
        """Make the network ready to embed and to train."""

    def begins_stage(self, epochs_done: int) -> bool:
        """Whether epochs take another time from here on."""
        return epochs_done == 0

    def embed(self, images: np.ndarray, progress: Progress, task: str) -> np.ndarray:
        return embed(self.network, self._take, images, progress, task)

    def train(self, epochs_done: int, batches: list[Batch], labelled: pd.DataFrame) -> Iterator[Step]:
        self._set_training_mode()
        cycle, targets = self._cycle_at(epochs_done), list(self._targets(batches, labelled))
        elapsed = epochs_done + (np.arange(len(batches)) + 0.5) / len(batches)
        strengths = [cycle.augmentation_strength(float(each), self.fade_epochs) for each in elapsed]
        for number, (inputs, upright) in enumerate(self._inputs(batches, targets, strengths)):
            step = self._objective(inputs, targets[number])
            self._descend(step.loss, cycle.share_of_peak(float(elapsed[number])))
            yield step._replace(upright=upright)

    def _set_training_mode(self) -> None:
        self._objective.train()

    def _cycle_at(self, epochs_done: int) -> Cycle:
        return self.cycle

    def _inputs(
        self, batches: list[Batch], targets: list[Targets], strengths: list[float]
    ) -> Iterator[tuple[torch.Tensor, bool]]:
        """Each batch as it is trained on, and whether it is upright."""
        settings, pixels = self._settings, feed(self._take, [batch.images for batch in batches], self.device)
        for images, target, strength in zip(pixels, targets, strengths, strict=True):
            posed_alike = target.different if RECIPES[settings.recipe].poses_impostors_alike else None
            yield reorient(augment(images, settings, strength, posed_alike), settings.orientations or 1)

    def _targets(self, batches: list[Batch], labelled: pd.DataFrame) -> Iterator[Targets]:
        """The whole epoch's go to the device at once, so that no step waits for a copy."""
        # The given names come first, so a verdict that moves or merges some leaves the others' codes alone.
        identities = pd.factorize(pd.Series([*self._identities, *labelled["identity"]]))[0][len(self._identities) :]
        views = pd.factorize(labelled["view"])[0]
        fields = zip(*((b.matching, b.different, identities[b.images], views[b.images]) for b in batches), strict=True)
        on_device = (
            torch.from_numpy(np.concatenate(arrays)).to(self.device).split([len(array) for array in arrays])
            for arrays in fields
        )
        return map(Targets, *on_device, strict=True)

    def _descend(self, loss: torch.Tensor, share_of_peak: float) -> None:
        self._scaler.scale(loss).backward()
        for optimiser in self._optimisers.values():
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share_of_peak
            scaled_step(self._scaler, optimiser)
            optimiser.zero_grad()
        self._scaler.update()

    def share_statistics(self) -> None:
        """Give every rank rank 0's normalisation statistics, so that all embed alike."""
        if _is_distributed():
            for statistics in self.network.buffers():
                distributed.broadcast(statistics, src=0)

    @cached_property
    def _objective(self) -> nn.Module:
        objective = Objective(self.network, self.loss)
        if not _is_distributed():
            return objective
        # Other people's models may hold layers that the forward pass never uses.
        return DistributedDataParallel(objective, find_unused_parameters=not self._from_scratch)

    def untouched_weights(self) -> set[str]:
        """The names of the network's weights that are as the run began. A weight that trains is never frozen again."""
        weights = self.network.named_parameters(remove_duplicate=False)
        return {name for name, each in weights if not each.requires_grad} - self._ever_trained

    def checkpoint(self) -> Checkpoint:
        groups = {
            "network": self.network.state_dict(),
            "loss": self.loss.state_dict(),
            **{name: optimiser_tensors(optimiser) for name, optimiser in self._optimisers.items()},
        }
        architecture = asdict(self.network.architecture)
        return Checkpoint(groups, {"architecture": architecture, "cycle": self.cycle, "amp": self._scaler.state_dict()})

    def restore(self, checkpoint: Checkpoint, epochs_done: int) -> None:
        """Take up a checkpoint's training state. A new number of epochs starts a new cycle from here."""
        self.is_resumed = True
        self._ever_trained = set(checkpoint.groups["network"]) - set(checkpoint.notes.get("frozen", ()))
        self.loss.load_state_dict(checkpoint.groups["loss"])
        for name, optimiser in self._optimisers.items():
            restore_optimiser(optimiser, checkpoint.groups[name])
        if checkpoint.notes["amp"]:
            self._scaler.load_state_dict(checkpoint.notes["amp"])
        earlier = Cycle(*checkpoint.notes["cycle"])
        start, end = self.cycle
        self.cycle = earlier if earlier.end == end else Cycle(max(epochs_done, start), end)


def _is_distributed() -> bool:
    return distributed.is_available() and distributed.is_initialized()
