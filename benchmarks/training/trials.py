"""One training run of a fixed number of passes, on the product's network, augmentation, optimiser and schedule."""

import json
import math
import os
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from itertools import count, islice

import numpy as np
import pandas as pd
import torch

from benchmarks.training.peers import PEERS, sampled_batches
from benchmarks.training.tasks import Images, Task, load_task
from miner import PairMiner, PairSampler
from miner.mining.batches import Batch
from miner.model.devices import pick_device
from miner.model.embedding import embed
from miner.model.network import Embedder, new_network
from miner.runs.settings import Settings
from miner.scoring.metrics import Protocol, Scorer
from miner.training.auto_settings import choose_network, choose_training
from miner.training.learner import Cycle, Learner
from miner.training.recipes import RECIPES

REFRESH_PASSES = 1 / 3


@dataclass(frozen=True)
class Trial:
    task: str
    method: str  # a recipe, "random" or a peer
    options: dict[str, float]
    passes: int
    seed: int
    scored_on: str  # val or test


def measure(arguments: Namespace, trial: Trial) -> dict:
    """The trial's row of the results file, which is added if it is not there."""
    task = load_task(trial.task, arguments.omniglot, arguments.side, arguments.characters)
    key = asdict(trial) | {name: getattr(arguments, name) for name in ("side", "filters", "characters", "device")}
    for row in map(json.loads, arguments.results.read_text().splitlines()):
        if key.items() <= row.items():
            return row
    row = key | run_trial(trial, task, arguments.filters, pick_device(arguments.device))
    with arguments.results.open("a") as results:
        results.write(json.dumps(row) + "\n")
    return row


def run_trial(trial: Trial, task: Task, filters: int, device: torch.device) -> dict[str, float]:
    images, peer = task.train, PEERS.get(trial.method)
    identities = pd.factorize(images.table["identity"])[0]
    _, height, width, channels = images.pixels.shape
    recipe = trial.method if trial.method in RECIPES else "default"
    settings = Settings(recipe=recipe, seed=trial.seed, **({} if peer else trial.options))
    settings = choose_training(choose_network(settings, task.catalog, device, None)[0], len(identities), device)
    torch.manual_seed(trial.seed)
    np.random.seed(trial.seed)  # noqa: NPY002 (the peers' sampler draws from it)
    network = new_network("builtin", (width, height), channels, filters)
    options = {name: value for name, value in trial.options.items() if name != "m"}
    loss = peer.loss(identities.max() + 1, network.architecture.dimensions, **options) if peer else None
    learner = Learner(network, images.pixels.__getitem__, settings, device, loss)

    started = _seconds(device)
    learner.settle_statistics(np.arange(len(identities)), lambda: None)
    if peer:
        epochs = (sampled_batches(identities, int(trial.options["m"]), settings.batch_size) for _ in count())
        epoch_passes, refresh_every = round(len(identities) / settings.batch_size) * settings.batch_size, math.inf
        epoch_passes /= len(identities)
    else:
        epochs = _paired_epochs(network, images, settings, random=trial.method == "random")
        epoch_passes = 2 if RECIPES[recipe].chained else 4
        refresh_every = math.inf if trial.method == "random" else settings.refresh_every
    learner.cycle = Cycle(0, _epochs_within(trial.passes, epoch_passes, refresh_every))
    for epoch, batches in enumerate(islice(epochs, math.ceil(learner.cycle.end))):
        steps = round(min(1, learner.cycle.end - epoch) * len(batches))  # the last epoch ends with the budget
        for _ in islice(learner.train(epoch, batches, images.table), steps):
            pass
    return {"seconds": _seconds(device) - started, **_score(network, getattr(task, trial.scored_on), device)}


def _epochs_within(passes: float, epoch_passes: float, refresh_every: float) -> float:
    if refresh_every == math.inf:
        return passes / epoch_passes
    rounds, left = divmod(passes, REFRESH_PASSES + refresh_every * epoch_passes)
    return rounds * refresh_every + max(0, left - REFRESH_PASSES) / epoch_passes


def _paired_epochs(network: Embedder, images: Images, settings: Settings, *, random: bool) -> Iterator[list[Batch]]:
    pair_miner = PairMiner(images.table["identity"], settings.hardness, settings.seed, solver=settings.solver)
    sampler = PairSampler(pair_miner, settings.batch_size, chained=RECIPES[settings.recipe].chained)
    for epoch in count():
        if not random and epoch % settings.refresh_every == 0:  # the sampler's pairs are random until a refresh
            pair_miner.refresh(_embed(network, images))
        yield sampler.next_epoch()


def _embed(network: Embedder, images: Images) -> np.ndarray:
    return embed(network, images.pixels.__getitem__, np.arange(len(images.table)))


def _score(network: Embedder, images: Images, device: torch.device) -> dict[str, float]:
    everyone = np.arange(len(images.table))
    scores = Scorer(images.table, Protocol(everyone, everyone, False)).score(_embed(network, images), device)
    return {"precision_at_1": scores.precision_at_1, "map_at_r": scores.map_at_r}


def _seconds(device: torch.device) -> float:
    """On a CPU, the time of this one thread and of lapjv's process: the wall time of a core that is not shared."""
    times = os.times()
    return sum(times[:4]) if device.type == "cpu" else times.elapsed
