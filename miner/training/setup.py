"""From a run's folder to a model and a miner that are ready for the next epoch, whether the first or not."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from miner.data.words import count_of
from miner.errors import InputError
from miner.loops.labels import training_labels
from miner.loops.ranks import Ranks
from miner.mining.cancelling import in_background
from miner.mining.pair_miner import PairMiner
from miner.model.checkpoints import Checkpoint
from miner.model.devices import describe_device
from miner.model.network import Embedder, new_network
from miner.model.trained import Model
from miner.runs.history import read_images
from miner.runs.records import record_images
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import Settings, parse_size, read_settings, write_settings
from miner.runs.status import read_status, update_status
from miner.runs.thumbnails import add_thumbnails
from miner.training.auto_settings import choose_network, choose_stages, choose_training
from miner.training.dataset import Dataset, load_dataset, read_catalogs
from miner.training.initial_run import dropped_preparation
from miner.training.learner import Learner
from miner.training.recorded_dataset import load_recorded, recorded_catalogs
from miner.training.staged_learner import StagedLearner
from miner.training.time_budget import TimeBudget


@dataclass(frozen=True)
class Prepared:
    settings: Settings  # with the automatic ones filled in
    dataset: Dataset
    learner: Learner
    pair_miner: PairMiner
    budget: TimeBudget | None


def prepare(session: Session, settings: Settings, device: torch.device, ranks: Ranks) -> Prepared:
    """Rank 0's start: fills in the settings, and takes up the run's last checkpoint if it has one."""
    run, started = session.run, session.clock()
    epochs_done = read_status(run).epochs_done
    resumed = epochs_done > 0 or run.checkpoint_file(0).exists()
    checkpoint = Checkpoint.read(run.checkpoint_file(epochs_done)) if resumed else None
    settings, network, dataset = _network_and_data(session, settings, device, checkpoint)

    labels, views = training_labels(dataset.table), dataset.table["view"]
    trainable = PairMiner(labels, views=views).participants
    if not resumed:
        settings = choose_stages(settings, network, len(dataset.table), len(trainable), device)
    settings = choose_training(settings, len(trainable), device, transformer=network.is_transformer)
    learner = new_learner(network, dataset, settings, device, ranks, session)
    cost = learner.loss.mining_cost()
    assert settings.solver
    pair_miner = PairMiner(
        labels,
        seed=settings.seed,
        solver=settings.solver,
        cost=cost,
        cost_is_probability=callable(cost),
        views=views,
        device=device,
        time_budget=settings.solver_budget,
    )
    if checkpoint:
        learner.restore(checkpoint, epochs_done)
        session.progress("Restoring the costs")
        mining = {name: tensor.numpy() for name, tensor in checkpoint.groups["miner"].items()}
        pair_miner.load_state_dict(mining, session.check_interrupt)
    elif not (settings.init or settings.in_stages):
        learner.settle_statistics(trainable, session.check_interrupt)
    pair_miner.mode = settings.mode
    pair_miner.hardness = pair_miner.hardness if settings.hardness is None else settings.hardness

    update_status(run, epochs_planned=settings.epochs, metric=pair_miner.metric)
    write_settings(run.settings_file, read_settings(run.settings_file, automatic=False), settings)
    identities = len(np.unique(labels[trainable]))
    start = f"Resumed after epoch {epochs_done}" if resumed else "Started"
    kind = "synthetic images" if dataset.stores[0].catalog.synthetic else "images"
    length = f"{settings.minutes:g} min" if settings.minutes else count_of(settings.epochs or 0, "epoch")
    session.report(
        "state",
        f"{start} on {describe_device(device)}: {len(trainable):,} {kind} of {identities:,} identities, "
        f"{settings.backbone} at {settings.size}, {length} in all.",
    )
    used = checkpoint.notes.get("seconds", 0) if checkpoint else 0
    budget = TimeBudget(session, settings, started - used) if settings.minutes else None
    return Prepared(settings, dataset, learner, pair_miner, budget)


def new_learner(
    network: Embedder, dataset: Dataset, settings: Settings, device: torch.device, ranks: Ranks, session: Session | None
) -> Learner:
    identities = dataset.table["identity"]
    if settings.in_stages:
        return StagedLearner(network, dataset.take, settings, device, ranks, session, identities=identities)
    return Learner(network, dataset.take, settings, device, identities=identities)


def _network_and_data(
    session: Session, settings: Settings, device: torch.device, checkpoint: Checkpoint | None
) -> tuple[Settings, Embedder, Dataset]:
    """The network is chosen from a look at the data, and the images are then decoded at its size."""
    run, progress = session.run, session.progress
    recorded = read_images(run)
    catalogs = (
        recorded_catalogs(run, recorded, settings, progress) if len(recorded) else read_catalogs(settings, progress)
    )
    settings = replace(settings, box_format=settings.box_format or catalogs[0].box_format or None)
    progress("Building the network")
    torch.manual_seed(settings.seed)
    network = _resized(checkpoint.network(), settings) if checkpoint else _initial_network(settings)
    settings, channels = choose_network(settings, catalogs[0], device, network.architecture if network else None)
    assert settings.backbone and settings.size
    build = partial(new_network, settings.backbone, parse_size(settings.size), channels, dimensions=settings.dimensions)
    network = network or in_background(build, session.check_interrupt)  # it may be a long download
    network = network.with_turns(settings.turns or 1)
    settings = replace(settings, dimensions=network.architecture.dimensions)
    if len(recorded):
        dataset = load_recorded(run, recorded, catalogs, settings, channels, progress)
    else:
        dataset = load_dataset(catalogs, settings, channels, progress)
        record_images(run, dataset.table)
        for warning in dropped_preparation(settings.init, dataset.table) if settings.init else ():
            session.report("warning", warning)
    for note in dataset.notes:
        session.report("note", note)
    _store_thumbnails(session, dataset)
    return settings, network, dataset


def _initial_network(settings: Settings) -> Embedder | None:
    if not settings.init:
        return None
    if not Path(settings.init).exists():
        raise InputError(
            f"This run starts from the weights of {settings.init} (--init), but there is no such folder. "
            "If it has moved, correct init in this run's settings.toml, and resume."
        )
    initial = Run.open(settings.init)
    network = Model.load(initial, "cpu").network
    if settings.backbone not in (None, network.architecture.backbone, read_settings(initial.settings_file).backbone):
        raise InputError(f"--init {settings.init} has the backbone {network.architecture.backbone}: drop --backbone.")
    return _resized(network, settings)


def _resized(network: Embedder, settings: Settings) -> Embedder:
    """A trained network at the settings' input size. Its embeddings keep their length."""
    if settings.dimensions not in (None, dimensions := network.architecture.dimensions):
        raise InputError(f"The weights to start from give {dimensions} dimensions, not {settings.dimensions}.")
    return network.resized(parse_size(settings.size)) if settings.size else network


def _store_thumbnails(session: Session, dataset: Dataset) -> None:
    def thumbnail(image: int) -> bytes:
        if image % 256 == 0:
            session.progress("Storing thumbnails", image, len(dataset.table))
        return dataset.thumbnail(image)

    add_thumbnails(session.run, range(len(dataset.table)), thumbnail)
