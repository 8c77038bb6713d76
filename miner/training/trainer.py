"""The training loop."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from miner.mining.batches import Batch
from miner.runs.history import read_epochs
from miner.runs.monitor import Monitor
from miner.runs.records import EpochOutcome, blank_results
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.training.checkpoints import Checkpoint, prune_checkpoints
from miner.training.dataset import Dataset
from miner.training.embedding import embed
from miner.training.learner import Learner
from miner.training.metrics import Scorer
from miner.training.recipes import RECIPES

# A network has collapsed when not even its furthest-apart pair costs this much.
COLLAPSED_COST = 1e-4


@dataclass
class Trainer:
    session: Session
    monitor: Monitor
    learner: Learner
    dataset: Dataset
    scorer: Scorer
    settings: Settings

    def __post_init__(self) -> None:
        finished = read_epochs(self.session.run)["scalars"]
        self._best_score = max((scalars.get("map_at_r", -1.0) for scalars in finished), default=-1.0)
        self._embeddings = np.zeros((len(self.dataset.table), self.learner.network.architecture.dimensions), np.float32)

    def train(self) -> None:
        assert self.settings.epochs is not None
        if self.settings.epochs == 0:
            self._refresh_if_due()
            self._save_checkpoint(self.session.run.checkpoint_file(0))
        while self.monitor.epochs_done < self.settings.epochs:
            self._refresh_if_due()
            batches = self._next_batches()
            results = self._learn(batches)
            scores = self._validate(results)
            best = scores.get("map_at_r", -2.0) >= self._best_score
            self._best_score = scores["map_at_r"] if best else self._best_score
            images_seen = sum(len(batch.images) for batch in batches)
            self.monitor.finish(EpochOutcome(scores, images_seen, results, best, self._save_checkpoint))
            prune_checkpoints(self.session.run)

    def _refresh_if_due(self) -> None:
        if self.monitor.refresh_due():
            self.monitor.refresh(self._embed(np.arange(len(self.dataset.table)), "Embedding"))

    def _next_batches(self) -> list[Batch]:
        # Each epoch's randomness follows from its number, so a resumed run repeats an unbroken one.
        rng = np.random.default_rng([self.settings.seed, self.monitor.epoch])
        torch.manual_seed(int(rng.integers(2**63)))
        pairs = self.monitor.next_epoch()
        batches = RECIPES[self.settings.recipe].batches(pairs.matching, pairs.different, self.settings.batch_size, rng)
        self.monitor.steps = len(batches)
        return batches

    def _learn(self, batches: list[Batch]) -> np.ndarray:
        costs = []
        for step in self.learner.train(self.monitor.epochs_done, batches):
            costs.append(step.costs)
            self.monitor.step(loss=step.loss)
        matching_costs, different_costs = torch.cat(costs, dim=1).cpu().numpy()  # waits for the GPU
        self._check_health(different_costs)
        results = blank_results(len(self.dataset.table))
        results["matching_cost"][np.concatenate([b.images[b.matching[:, 0]] for b in batches])] = matching_costs
        results["different_cost"][np.concatenate([b.images[b.different[:, 0]] for b in batches])] = different_costs
        return results

    def _check_health(self, different_costs: np.ndarray) -> None:
        weights = self.learner.network.state_dict().values()
        if not (np.isfinite(different_costs).all() and torch.stack([w.isfinite().all() for w in weights]).all()):
            fault = "diverged: the loss is no longer a finite number"
        elif different_costs.max() < COLLAPSED_COST:
            fault = "collapsed: the network gives every image the same embedding"
        else:
            return
        raise FloatingPointError(
            f"Training {fault} in epoch {self.monitor.epoch}. Earlier checkpoints are kept. "
            "Try a lower --lr or --hardness."
        )

    def _validate(self, results: np.ndarray) -> dict[str, float]:
        if not len(self.scorer.queries):
            return {}
        scores = self.scorer.score(
            self._embed(self.scorer.images, "Validating"), self.learner.network.mean.device, self.session.progress
        )
        results["hit"][scores.queries] = scores.hits
        return {"precision_at_1": scores.precision_at_1, "map_at_r": scores.map_at_r}

    def _embed(self, images: np.ndarray, task: str) -> np.ndarray:
        """The embeddings of all images, of which at least `images` are the current network's."""
        self._embeddings[images] = embed(self.learner.network, self.dataset.take, images, self.session.progress, task)
        return self._embeddings

    def _save_checkpoint(self, file: Path) -> None:
        learned = self.learner.checkpoint()
        mining = {name: torch.from_numpy(array) for name, array in self.monitor.pair_miner.state_dict().items()}
        Checkpoint({**learned.groups, "miner": mining}, learned.notes).write(file)
