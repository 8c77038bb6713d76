"""The training loop. Every process of a team runs it."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch

from miner.loops.monitor import Monitor
from miner.loops.sampler import PairSampler
from miner.mining.arrays import spread_evenly
from miner.mining.batches import Batch
from miner.model.checkpoints import Checkpoint, prune_checkpoints
from miner.model.embedding import embed
from miner.runs.commands import was_sent
from miner.runs.recorder import Recorder
from miner.runs.records import EpochOutcome, blank_results
from miner.runs.settings import Settings
from miner.training.dataset import Dataset
from miner.training.learner import Learner
from miner.training.recipes import RECIPES
from miner.training.validation import Validation

# A network has collapsed when no coordinate of its embeddings varies by this much.
COLLAPSED_SPREAD = 1e-3


@dataclass
class Trainer:
    monitor: Monitor
    learner: Learner
    dataset: Dataset
    settings: Settings

    def __post_init__(self) -> None:
        self._validation = cache(lambda recorder: Validation(recorder, self.learner.device))  # rank 0 alone has one
        self.monitor.lead(lambda recorder: self._validation(recorder).best_epoch)

    def train(self) -> None:
        monitor, settings = self.monitor, self.settings
        assert settings.epochs is not None and settings.batch_size
        sampler = PairSampler(monitor, settings.batch_size, chained=RECIPES[settings.recipe].chained)
        if settings.epochs == 0:
            self._refresh_if_due()
            monitor.lead(lambda recorder: self._save_checkpoint(recorder, recorder.session.run.checkpoint_file(0)))
        while monitor.epochs_done < settings.epochs:
            self._refresh_if_due()
            results, images_seen = self._learn(sampler.next_epoch())
            self._validate_and_record(results, images_seen)

    def _refresh_if_due(self) -> None:
        self.monitor.lead(self._follow_noise_schedule)  # before the check, which may solve
        if self.monitor.refresh_due():
            self.learner.loss.prepare_refresh()
            self.monitor.refresh(self._embed(np.arange(len(self.dataset.table)), "Embedding"))
            self.monitor.lead(self._follow_noise_schedule)

    def _follow_noise_schedule(self, recorder: Recorder) -> None:
        noise, pair_miner = RECIPES[self.settings.recipe].noise, recorder.pair_miner
        if not noise or self.settings.hardness is not None or was_sent(recorder.session.run, "hardness"):
            return
        if pair_miner.refreshes:
            width = noise(recorder.epochs_done / (self.settings.epochs or 1))
            pair_miner.hardness = round(pair_miner.hardness_of_noise(width), 2)

    def _learn(self, batches: list[Batch]) -> tuple[np.ndarray, int]:
        """Train on this rank's batches. Returns the whole team's results by image, and its forward passes."""
        monitor = self.monitor
        # Each epoch's randomness follows from its number, so a resumed run repeats an unbroken one.
        seeds = np.random.SeedSequence([self.settings.seed, monitor.epochs_done, monitor.team.rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        steps = []
        for step in self.learner.train(monitor.epochs_done, batches, monitor.images):
            steps.append(step.costs)
            monitor.step(loss=step.loss)
        costs = torch.cat(steps, dim=1).cpu().numpy()  # waits for the GPU
        anchors = np.hstack([batch.images[[batch.matching[:, 0], batch.different[:, 0]]] for batch in batches])
        shares = monitor.team.gather((anchors, costs, sum(len(batch.images) for batch in batches)))
        anchors, costs, images_seen = (np.hstack(parts) for parts in zip(*shares, strict=True))
        monitor.team.lead(lambda: self._check_health(costs))
        results = blank_results(len(self.dataset.table))
        results["matching_cost"][anchors[0]], results["different_cost"][anchors[1]] = costs
        return results, int(images_seen.sum())

    def _check_health(self, trained_costs: np.ndarray) -> None:
        network = self.learner.network
        sample = embed(network, self.dataset.take, spread_evenly(len(self.dataset.table), 32))
        weights_finite = torch.stack([weights.isfinite().all() for weights in network.state_dict().values()]).all()
        if not (weights_finite and np.isfinite(trained_costs).all() and np.isfinite(sample).all()):
            fault = "diverged", "the loss is no longer a finite number"
        elif np.ptp(sample, axis=0).max() < COLLAPSED_SPREAD:
            fault = "collapsed", "the network gives every image the same embedding"
        else:
            return
        raise FloatingPointError(
            f"Training {fault[0]} in epoch {self.monitor.epochs_done + 1}: {fault[1]}. "
            "Earlier checkpoints are kept. Try a lower --lr or --hardness."
        )

    def _validate_and_record(self, results: np.ndarray, images_seen: int) -> None:
        images = self.monitor.lead(lambda recorder: self._validation(recorder).images_needed())
        embeddings = self._embed(images, "Validating")

        def record(recorder: Recorder) -> None:
            validation = self._validation(recorder)
            scores = validation.score(embeddings, results)
            save = partial(self._save_checkpoint, recorder)
            recorder.finish(EpochOutcome(scores, images_seen, results, validation.best_epoch, save))
            prune_checkpoints(recorder.session.run)

        self.monitor.lead(record)

    def _embed(self, images: np.ndarray, task: str) -> np.ndarray:
        """A row for every image of the run, filled for `images`. The team shares the work."""
        team, network = self.monitor.team, self.learner.network
        self.learner.share_statistics()
        # Equal shares, as every rank must report its progress equally often.
        share = np.resize(images, (team.size, -(-len(images) // team.size)))[team.rank]
        parts = team.gather(embed(network, self.dataset.take, share, self.monitor.progress, task))
        embeddings = np.zeros((len(self.dataset.table), network.architecture.dimensions), np.float32)
        embeddings[images] = np.concatenate(parts)[: len(images)]
        return embeddings

    def _save_checkpoint(self, recorder: Recorder, file: Path) -> None:
        learned = self.learner.checkpoint()
        state = recorder.pair_miner.state_dict()
        state.pop("matrix", None)  # a learned cost's n x n cells: a resume computes them again
        mining = {name: torch.from_numpy(array) for name, array in state.items()}
        Checkpoint({**learned.groups, "miner": mining}, learned.notes).write(file)
