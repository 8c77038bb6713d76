"""Ways to choose batches."""

from collections.abc import Callable, Iterator

import numpy as np
from pytorch_metric_learning.samplers import MPerClassSampler

from miner import PairMiner, PairSampler
from miner.mining.batches import Batch
from miner.mining.costs import unit_rows
from miner.runs.settings import Settings
from miner.training.recipes import RECIPES

NO_PAIRS = np.empty((0, 2), np.int64)


class Sampler:
    """`m` images each of random identities, from pytorch-metric-learning's sampler."""

    passes = 1  # that one call's batches make
    reads_embeddings = False

    def __init__(self, identities: np.ndarray, settings: Settings, m: int = 2) -> None:
        assert settings.batch_size
        self.identities, self.settings, self.m = identities, settings, m
        self.batch_size = min(settings.batch_size, m * (identities.max() + 1))
        self.count = round(len(identities) / self.batch_size)

    def next_batches(self) -> list[Batch]:
        images = list(MPerClassSampler(self.identities, self.m, self.batch_size, num_batches=self.count))
        return [Batch(batch, NO_PAIRS, NO_PAIRS) for batch in np.reshape(images, (self.count, self.batch_size))]

    def update(self, images: np.ndarray, embeddings: np.ndarray) -> None:
        """Takes the embeddings of upright images."""


class GraphSampler(Sampler):
    """Liao and Shao, 2022: a batch is one identity and its nearest ones.

    Theirs embeds one image of each identity for every new graph. This one is spared that: after a first pass of
    random batches, it rebuilds the graph every pass from the identities' mean embeddings in the training batches.
    """

    reads_embeddings = True

    def __init__(self, identities: np.ndarray, settings: Settings, m: int = 2) -> None:
        super().__init__(identities, settings, m)
        self._albums = np.split(np.argsort(identities, kind="stable"), np.bincount(identities).cumsum()[:-1])
        self._rng = np.random.default_rng(settings.seed)
        self._seen: np.ndarray | None = None

    def next_batches(self) -> list[Batch]:
        return super().next_batches() if self._seen is None else list(self._neighbourhoods(self._seen))

    def update(self, images: np.ndarray, embeddings: np.ndarray) -> None:
        if self._seen is None:
            self._seen = np.zeros((len(self.identities), embeddings.shape[1]), np.float32)
        self._seen[images] = embeddings

    def _neighbourhoods(self, seen: np.ndarray) -> Iterator[Batch]:
        rng, size = self._rng, self.batch_size // self.m
        centres = np.stack([seen[album].sum(axis=0) for album in self._albums])
        unseen = ~centres.any(axis=1)
        centres[unseen] = rng.normal(size=centres[unseen].shape)
        centres = unit_rows(centres)
        for anchor in np.resize(rng.permutation(len(centres)), self.count):
            nearest = np.argpartition(-centres @ centres[anchor], size - 1)[:size]
            images = [np.resize(rng.permutation(self._albums[identity]), self.m) for identity in nearest]
            yield Batch(np.concatenate(images), NO_PAIRS, NO_PAIRS)


class MinedPairs(Sampler):
    """The library as the examples use it: a random first epoch, and then costs from the training batches alone.

    A recipe that does not renew its costs calls `embed_all` for each refresh instead, which is not counted in passes.
    """

    def __init__(self, identities: np.ndarray, settings: Settings, embed_all: Callable[[], np.ndarray]) -> None:
        super().__init__(identities, settings)
        assert settings.hardness is not None and settings.solver and settings.batch_size and settings.refresh_every
        chained = RECIPES[settings.recipe].chained
        self.passes = 2 if chained else 4
        self._miner = PairMiner(
            identities, settings.hardness, settings.seed, mode=settings.mode, solver=settings.solver
        )
        self._sampler = PairSampler(self._miner, settings.batch_size, chained=chained)
        self._refresh_every, self._embed_all = settings.refresh_every, embed_all
        self._renews = RECIPES[settings.recipe].renews_costs
        self._epochs_to_refresh = int(self._renews)
        self.reads_embeddings = self._renews and settings.mode == "lap"

    def next_batches(self) -> list[Batch]:
        if self._miner.mode == "lap" and self._epochs_to_refresh == 0:
            self._miner.refresh(None if self._renews else self._embed_all())
            self._epochs_to_refresh = self._refresh_every
        self._epochs_to_refresh -= 1
        return self._sampler.next_epoch()

    def update(self, images: np.ndarray, embeddings: np.ndarray) -> None:
        self._miner.update(images, embeddings)
