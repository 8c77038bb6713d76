"""One training run of a fixed number of passes, on the product's network, augmentation, optimiser and schedule."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks.training.peers import PEERS
from benchmarks.training.samplers import MinedPairs, Sampler
from benchmarks.training.tasks import TASKS, Images, load_split
from miner import PairMiner
from miner.mining.benefit import Benefit, estimate_benefit
from miner.mining.histograms import count_costs
from miner.model.embedding import embed
from miner.model.network import Embedder, new_network
from miner.runs.settings import Settings
from miner.scoring.metrics import Scorer
from miner.scoring.protocols import Protocol
from miner.training.auto_settings import choose_training
from miner.training.learner import Cycle, Learner

CPU = torch.device("cpu")
FILTERS = 12  # in the built-in network's first layer, where `train` has 32
OURS: dict[str, dict[str, Any]] = {
    "mined": {},
    "mined-exactly": {"solver": "auction"},
    "random": {"mode": "random"},
    "classic": {"recipe": "classic"},
}


@dataclass(frozen=True)
class Trial:
    task: str
    method: str  # a key of OURS or PEERS
    options: dict[str, Any]
    passes: int
    seed: int
    scored_on: str  # val or test


def read_results(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def measure(trial: Trial, results: Path, data: Path) -> dict[str, Any]:
    """The trial's row of the results file, which is added if it is not there."""
    for row in read_results(results):
        if asdict(trial).items() <= row.items():
            return row
    images, scored = (load_split(TASKS[trial.task], split, data) for split in ("train", trial.scored_on))
    row = asdict(trial) | run_trial(trial, images, scored)
    with results.open("a") as file:
        print(json.dumps(row), file=file)
    print(json.dumps(row), flush=True)
    return row


def run_trial(trial: Trial, images: Images, scored: Images) -> dict[str, float]:
    network, seconds, findings = train(trial, images)
    everyone = np.arange(len(scored.identities))
    scores = Scorer(scored.table, Protocol(everyone, everyone, False)).score(embed_all(network, scored), CPU)
    findings |= {"precision_at_1": scores.precision_at_1, "map_at_r": scores.map_at_r}
    return {name: round(value, 5) for name, value in findings.items()} | {"seconds": round(seconds, 1)}


def train(trial: Trial, images: Images) -> tuple[Embedder, float, dict[str, float]]:
    """The network, the CPU seconds that it took, and what mining found half way through."""
    settings = Settings(seed=trial.seed, **TASKS[trial.task].settings, **OURS.get(trial.method, {}))
    settings = choose_training(settings, len(images.identities), CPU)
    assert settings.batch_size
    learner, sampler = _learner_and_sampler(trial, images, settings)
    rounds, table, seconds, findings = trial.passes // sampler.passes, images.table, 0.0, {}
    learner.cycle = Cycle(0, rounds)
    learner.fade_epochs *= 2 / sampler.passes  # the same passes for every method
    learner.settle_statistics(np.arange(len(table)))
    for done in range(rounds):
        if trial.method == "mined" and done == rounds // 2:
            benefit = _benefit(learner.network, images, settings.batch_size)
            findings = {"confused_mined": benefit.mined, "confused_random": benefit.random}
        started = _cpu_seconds()
        if settings.orientations != 1 and sampler.reads_embeddings and done * sampler.passes % 6 == 2:
            # Few batches are upright, so a pass embeds all images as often as `train` refreshes.
            sampler.update(np.arange(len(table)), embed_all(learner.network, images))
        batches = sampler.next_batches()
        for batch, step in zip(batches, learner.train(done, batches, table), strict=True):
            if sampler.reads_embeddings and step.upright:
                sampler.update(batch.images, step.embeddings.numpy())
        seconds += _cpu_seconds() - started
    return learner.network, seconds, findings


def _learner_and_sampler(trial: Trial, images: Images, settings: Settings) -> tuple[Learner, Sampler]:
    assert settings.backbone
    torch.manual_seed(trial.seed)
    _, height, width, channels = images.pixels.shape
    network, names = new_network(settings.backbone, (width, height), channels, FILTERS), images.table["identity"]
    if peer := PEERS.get(trial.method):
        options = {name: value for name, value in trial.options.items() if name != "m"}
        loss = peer.loss(network.architecture.dimensions, names.nunique(), **options)
        sampler = peer.sampler(images.identities, settings, trial.options["m"])
    else:
        loss, sampler = None, MinedPairs(images.identities, settings, lambda: embed_all(network, images))
    return Learner(network, images.pixels.__getitem__, settings, CPU, loss, identities=names), sampler


def _benefit(network: Embedder, images: Images, batch_size: int) -> Benefit:
    """From what a run would record at a refresh now."""
    pair_miner = PairMiner(images.identities)
    pair_miner.refresh(embed_all(network, images))
    survey, pairs = pair_miner.survey(), pair_miner.next_epoch()
    matching, mined = count_costs(pairs.matching_costs), count_costs(pairs.different_costs)
    return estimate_benefit(matching, mined, survey.different_counts, batch_size)


def embed_all(network: Embedder, images: Images) -> np.ndarray:
    return embed(network, images.pixels.__getitem__, np.arange(len(images.pixels)))


def _cpu_seconds() -> float:
    """Of this process and of the solvers' that it has waited for, so other work on the machine does not count."""
    return sum(os.times()[:4])
