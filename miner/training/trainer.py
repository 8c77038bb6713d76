"""The built-in training loop. It knows its run only through the public `Monitor`, and every rank runs it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from miner.loops.monitor import Monitor
from miner.loops.sampler import PairSampler
from miner.mining.arrays import spread_evenly
from miner.mining.batches import Batch
from miner.mining.pair_miner import PairMiner
from miner.model.checkpoints import Checkpoint
from miner.progress import silent
from miner.runs.run import FROZEN_WEIGHTS
from miner.runs.settings import Settings
from miner.training.dataset import Dataset
from miner.training.learner import Learner
from miner.training.recipes import RECIPES
from miner.training.staged_learner import StagedLearner
from miner.training.time_budget import TimeBudget

# A network has collapsed when no coordinate of its embeddings varies by this much.
COLLAPSED_SPREAD = 1e-3


@dataclass
class Trainer:
    monitor: Monitor
    pair_miner: PairMiner | None  # on rank 0
    learner: Learner
    dataset: Dataset
    settings: Settings
    budget: TimeBudget | None = None  # on rank 0

    def train(self) -> None:
        monitor, settings = self.monitor, self.settings
        assert settings.epochs is not None and settings.batch_size
        sampler = PairSampler(monitor, settings.batch_size, chained=RECIPES[settings.recipe].chained)
        if settings.has_preview and not monitor.epochs_done:
            self._preview()
        if settings.epochs == 0:
            self._refresh_if_due()
            self._save_checkpoint()
        while monitor.epochs_done < self._planned_epochs():
            self._refresh_if_due()
            self._train_on(sampler.next_epoch())
            monitor.ranks.on_rank_zero(self._check_health)
            self._save_checkpoint()
            self._validate()
            monitor.end_epoch()

    def _preview(self) -> None:
        """Pairs from small images are on the pages while the full-size ones are embedded. Nothing trains on them."""
        monitor, learner = self.monitor, self.learner
        assert isinstance(learner, StagedLearner)
        learner.loss.prepare_refresh()
        monitor.refresh(learner.preview_embeddings(monitor.images))
        monitor.next_epoch()
        learner.begin_epoch(0, monitor.images)
        monitor.discard_preview()

    def _planned_epochs(self) -> int:
        monitor, learner, budget, done = self.monitor, self.learner, self.budget, self.monitor.epochs_done
        if self.settings.minutes:
            epochs = monitor.ranks.on_rank_zero(lambda: budget.plan(done, learner.begins_stage(done)) if budget else 0)
            learner.cycle = learner.cycle._replace(end=epochs)
        return int(learner.cycle.end)

    def _refresh_if_due(self) -> None:
        monitor = self.monitor
        self.learner.begin_epoch(monitor.epochs_done, monitor.images)
        self._follow_noise_schedule()  # before the check, which may solve
        if monitor.refresh_due():
            self.learner.loss.prepare_refresh()
            embeddings = self._embed(np.arange(len(self.dataset.table)), "Embedding")
            monitor.refresh(embeddings)
            if not monitor.epochs_done and len(monitor.validation_items):
                monitor.validate(embeddings[monitor.validation_items])  # the untrained model's scores
            self._follow_noise_schedule()

    def _follow_noise_schedule(self) -> None:
        noise, pair_miner = RECIPES[self.settings.recipe].noise, self.pair_miner
        if not noise or self.settings.hardness is not None or self.monitor.hardness_set_by == "command":
            return
        if pair_miner and pair_miner.refreshes:
            width = noise(self.monitor.epochs_done / (self.learner.cycle.end or 1))
            pair_miner.hardness = round(pair_miner.hardness_of_noise(width), 2)

    def _train_on(self, batches: list[Batch]) -> None:
        monitor = self.monitor
        # Each epoch's randomness follows from its number, so a resumed run repeats an unbroken one.
        seeds = np.random.SeedSequence([self.settings.seed, monitor.epochs_done, monitor.ranks.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        renews = RECIPES[self.settings.recipe].renews_costs and not callable(self.learner.loss.mining_cost())
        for batch, step in zip(batches, self.learner.train(monitor.epochs_done, batches, monitor.images), strict=True):
            if renews and step.upright:
                monitor.update(batch.images, step.embeddings)
            else:
                monitor.record_costs(batch.images[np.vstack([batch.matching, batch.different])], step.costs.flatten())
            monitor.step(loss=step.loss)

    def _check_health(self) -> None:
        network = self.learner.network
        sample = self.learner.embed(spread_evenly(len(self.dataset.table), 32), silent, "")
        untouched = self.learner.untouched_weights()
        weights = [each for name, each in network.state_dict().items() if name not in untouched]
        weights += self.learner.loss.state_dict().values()
        if not (torch.stack([each.isfinite().all() for each in weights]).all() and np.isfinite(sample).all()):
            fault = "diverged", "the loss is no longer a finite number"
        elif np.ptp(sample, axis=0).max() < COLLAPSED_SPREAD:
            fault = "collapsed", "the network gives every image the same embedding"
        else:
            return
        raise FloatingPointError(
            f"Training {fault[0]} in epoch {self.monitor.epochs_done + 1}: {fault[1]}. "
            "Earlier checkpoints are kept. Try a lower --lr or --hardness."
        )

    def _validate(self) -> None:
        if len(self.monitor.validation_items):
            self.monitor.validate(self._embed(self.monitor.validation_items, "Validating"))

    def _embed(self, images: np.ndarray, task: str) -> np.ndarray:
        """The ranks share the work."""
        ranks = self.monitor.ranks
        self.learner.share_statistics()
        # Equal shares, as every rank must report its progress equally often.
        share = np.resize(images, (ranks.size, -(-len(images) // ranks.size)))[ranks.rank]
        parts = ranks.gather(self.learner.embed(share, self.monitor.progress, task))
        return np.concatenate(parts)[: len(images)]

    def _save_checkpoint(self) -> None:
        """Validation changes neither the weights nor the miner, so the file is written while it runs."""
        is_first = not (self.monitor.epochs_done or self.learner.is_resumed)

        def write(file: Path) -> None:
            checkpoint = self._checkpoint()
            if is_first and checkpoint.notes["frozen"]:
                checkpoint.frozen_part().write(file.with_name(FROZEN_WEIGHTS))
            file.write_bytes(checkpoint.to_bytes())

        self.monitor.save_checkpoint(write, background=True)

    def _checkpoint(self) -> Checkpoint:
        assert self.pair_miner
        learned, state = self.learner.checkpoint(), self.pair_miner.state_dict()
        state.pop("matrix", None)  # a learned cost's n x n cells: a resume computes them again
        mining = {name: torch.from_numpy(array) for name, array in state.items()}
        used = {"seconds": self.budget.used} if self.budget else {}
        frozen = sorted(self.learner.untouched_weights() & learned.groups["network"].keys())
        return Checkpoint({**learned.groups, "miner": mining}, {**learned.notes, **used, "frozen": frozen})
