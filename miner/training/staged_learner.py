"""Training on a pretrained backbone: first the head alone, on cached features, and then the last blocks too."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from miner.data.splits import has_match
from miner.data.words import count_of
from miner.loops.ranks import Ranks
from miner.mining.arrays import spread_evenly
from miner.mining.batches import Batch
from miner.model.blocks import backbone_blocks, weights_after
from miner.model.embedding import TakePixels, cpu_bfloat16, upload
from miner.model.feature_cache import TakeFeatures, embed_features, load_features
from miner.model.network import Embedder
from miner.model.parts import fit_parts
from miner.model.whitening import start_from_principal_axes, start_from_whitening
from miner.progress import Progress, silent
from miner.runs.session import Session
from miner.runs.settings import Settings, parse_size
from miner.training.auto_settings import fine_tuning_lr
from miner.training.learner import Cycle, Learner, Step
from miner.training.losses import Targets
from miner.training.stages import frozen_blocks

# The fits take time as the cube of these. Gradient steps then use every image.
MOST_FOR_AXES, MOST_FOR_WHITENING = 1024, 4096
HEAD_STEP = 0.01  # the share of a usual weight that one step moves it by, at the default rate


class StagedLearner(Learner):
    """Rank 0, which has the `session`, fits the head and fills the cache for all ranks."""

    def __init__(
        self,
        network: Embedder,
        take: TakePixels,
        settings: Settings,
        device: torch.device,
        ranks: Ranks,
        session: Session | None,
        *,
        identities: Iterable[str] = (),
    ) -> None:
        super().__init__(network, take, settings, device, identities=identities)
        self._ranks, self._session = ranks, session
        self._progress = session.progress if session else silent
        backbone = self.network.backbone
        self._blocks, self._frozen = len(backbone_blocks(backbone)), frozen_blocks(settings, backbone)
        # Position embeddings are resampled to the input's size, which not every device can do backwards.
        fixed = {id(each) for name, each in backbone.named_parameters() if name.endswith("pos_embed")}
        self._tuned = [w for w in weights_after(backbone, self._frozen) if w.requires_grad and id(w) not in fixed]
        self._tuning_from = (settings.head_epochs or 0) if self._tuned else None
        self.cycle = Cycle(self._tuning_from or 0, self.cycle.end)
        self._features: TakeFeatures | None = None
        self._tuning = False
        self._head_scale = fine_tuning_lr(network.is_transformer) / HEAD_STEP
        backbone.requires_grad_(False)

    def preview_embeddings(self, labelled: pd.DataFrame) -> np.ndarray:
        size = self._settings.preview_size
        self._report(f"The first pairs are a preview, from {size} pixels. They are replaced before training starts.")
        self.network.resized(parse_size(str(size)))
        features = self._load_features(self._shrunk, labelled, fit=True, purpose=" for a preview")
        embeddings = embed_features(self.network, features, np.arange(len(labelled)))
        self.network.resized(parse_size(str(self._settings.size)))
        return embeddings

    def begin_epoch(self, epochs_done: int, labelled: pd.DataFrame) -> None:
        self._tuning = self._tuning_from is not None and epochs_done >= self._tuning_from
        is_unchanged = not self._tuning or epochs_done == self._tuning_from
        if is_unchanged and not self._features:
            self._features = self._load_features(self._take, labelled, fit=self._fits_head(epochs_done))
        if self._tuning and not self._tuned[0].requires_grad:
            self._unfreeze(epochs_done)

    def begins_stage(self, epochs_done: int) -> bool:
        return epochs_done in (0, self._tuning_from)

    def embed(self, images: np.ndarray, progress: Progress, task: str) -> np.ndarray:
        if self._features:
            return embed_features(self.network, self._features, images)
        with cpu_bfloat16(self.network):
            return super().embed(images, progress, task)

    def train(self, epochs_done: int, batches: list[Batch], labelled: pd.DataFrame) -> Iterator[Step]:
        # Not before now, so that the epoch's snapshot shows what the backbone sees without being told the labels.
        if self._fits_head(epochs_done):
            self._ranks.on_rank_zero(lambda: self._whiten(labelled))
            self._share_weights()
        if self._tuning:
            self._features = None
        return super().train(epochs_done, batches, labelled)

    def _fits_head(self, epochs_done: int) -> bool:
        return not (epochs_done or self._settings.init)

    def _load_features(self, take: TakePixels, labelled: pd.DataFrame, *, fit: bool, purpose: str = "") -> TakeFeatures:
        """With `fit`, the parts and the head are first fitted to the training images, without their labels."""
        training, loaded = np.flatnonzero(labelled["role"] == "train"), []

        def load() -> np.ndarray | None:
            if fit and self.network.architecture.parts:
                fit_parts(self.network, take, training, self._progress, f"Finding the subject's parts{purpose}")
            features = load_features(self.network, take, len(labelled), self._progress, f"Embedding{purpose}").take
            loaded.append(features)
            if fit:
                sample = training[spread_evenly(len(training), MOST_FOR_AXES)]
                start_from_principal_axes(self.network, features(sample), self._head_scale)
            return features(np.arange(len(labelled))) if self._ranks.size > 1 else None

        sent = self._ranks.on_rank_zero(load)
        self._share_weights()
        return loaded[0] if loaded or sent is None else sent.__getitem__

    def _shrunk(self, images: np.ndarray) -> np.ndarray:
        shape, pixels = self.network.architecture, torch.from_numpy(self._take(images)).permute(0, 3, 1, 2)
        small = functional.interpolate(pixels, (shape.height, shape.width), mode="bilinear", antialias=True)
        return small.permute(0, 2, 3, 1).contiguous().numpy()

    def _whiten(self, labelled: pd.DataFrame) -> None:
        assert self._features
        self._progress("Whitening", 0, 0)
        training = labelled[labelled["role"] == "train"]
        groups = training[has_match(training)].groupby(["identity", "view"]).ngroup()
        # Every identity gives its first two images before any gives a third.
        chosen = (groups.groupby(groups).cumcount().clip(lower=1) * len(groups) + groups).nsmallest(MOST_FOR_WHITENING)
        images = np.sort(chosen.index)
        start_from_whitening(self.network, self._features(images), pd.factorize(groups[images])[0], self._head_scale)

    def _unfreeze(self, epochs_done: int) -> None:
        for weights in self._tuned:
            weights.requires_grad_()
        with suppress(AttributeError):
            del self._objective  # DistributedDataParallel knows only the weights that trained when it was made
        if epochs_done == self._tuning_from:
            which = f"last {count_of(self._blocks - self._frozen, 'block')} of {self._blocks}"
            self._report(f"From epoch {epochs_done + 1} on, the backbone trains too: its {which}.")

    def _share_weights(self) -> None:
        if self._ranks.size > 1:
            weights = self._ranks.on_rank_zero(lambda: self.checkpoint().on_cpu().groups["network"])
            self.network.load_state_dict(weights)

    def _report(self, text: str) -> None:
        if self._session:
            self._session.report("note", text)

    def _set_training_mode(self) -> None:
        """Batch statistics and dropout would undo the whitening."""
        self._objective.train()
        self.network.eval()

    def _cycle_at(self, epochs_done: int) -> Cycle:
        if self._tuning_from is not None and epochs_done < self._tuning_from:
            return Cycle(0, min(self._tuning_from, self.cycle.end))
        return self.cycle

    def _inputs(
        self, batches: list[Batch], targets: list[Targets], strengths: list[float]
    ) -> Iterator[tuple[torch.Tensor, bool]]:
        if not (features := self._features):
            return super()._inputs(batches, targets, strengths)
        return ((upload(features(batch.images), self.device).float(), True) for batch in batches)
