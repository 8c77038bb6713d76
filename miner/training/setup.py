"""From a run's folder to a trainer that is ready for its next epoch, whether the first or not."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch

from miner.errors import InputError
from miner.mining.cancelling import in_background
from miner.mining.pair_miner import PairMiner
from miner.model.checkpoints import Checkpoint
from miner.model.network import Embedder, new_network
from miner.model.trained import Model
from miner.runs.commands import was_sent
from miner.runs.history import read_images
from miner.runs.recorder import Recorder, training_labels
from miner.runs.records import record_images
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import BUILTIN_BACKBONE, Settings, parse_size, read_settings, write_settings
from miner.runs.status import read_status
from miner.runs.thumbnails import add_thumbnails
from miner.training.auto_settings import choose_network, choose_training
from miner.training.dataset import Dataset, check_data_is_there, check_unchanged, load_dataset, read_catalogs
from miner.training.learner import Learner


def prepare(session: Session, settings: Settings, device: torch.device) -> tuple[Settings, Dataset, Learner, Recorder]:
    """Rank 0's start: fills in the settings, and takes up the run's last checkpoint if it has one."""
    run = session.run
    epochs_done = read_status(run).epochs_done
    resumed = epochs_done > 0 or run.checkpoint_file(0).exists()
    checkpoint = Checkpoint.read(run.checkpoint_file(epochs_done)) if resumed else None

    if resumed:
        check_data_is_there(run, settings)
    catalogs = read_catalogs(settings, session.progress)
    session.progress("Building the network")
    torch.manual_seed(settings.seed)
    network = _resized(checkpoint.network(), settings) if checkpoint else _initial_network(settings)
    settings, channels = choose_network(settings, catalogs[0], device, network.architecture if network else None)
    assert settings.backbone and settings.size
    build = partial(new_network, settings.backbone, parse_size(settings.size), channels)
    network = network or in_background(build, session.obey)  # it may be a long download
    dataset = load_dataset(catalogs, settings, channels, session.progress)
    _enrol(session, dataset, settings)

    labels, views = training_labels(dataset.table), dataset.table["view"]
    trainable = PairMiner(labels, views=views).participants
    chosen = choose_training(settings, len(trainable), device)
    assert chosen.solver and chosen.refresh_every
    learner = Learner(network, dataset.take, chosen, device)
    cost = learner.loss.mining_cost()
    pair_miner = PairMiner(labels, seed=chosen.seed, solver=chosen.solver, cost=cost, views=views, device=device)
    if checkpoint:
        learner.restore(checkpoint, epochs_done)
        session.progress("Restoring the costs")
        mining = {name: tensor.numpy() for name, tensor in checkpoint.groups["miner"].items()}
        pair_miner.load_state_dict(mining, session.obey)
    elif not chosen.init:
        learner.settle_statistics(trainable, session.obey)
    pair_miner.time_budget = chosen.solver_budget

    if chosen.hardness != settings.hardness and not was_sent(run, "hardness"):
        session.describe(hardness=chosen.hardness)
    session.describe(epochs_planned=chosen.epochs, metric=pair_miner.metric)
    write_settings(run.settings_file, chosen)
    opening = f"Resumed after epoch {epochs_done}" if resumed else "Started"
    kind = "synthetic images" if catalogs[0].synthetic else "images"
    session.report(
        "state",
        f"{opening} on {device}: {len(trainable):,} {kind} of {len(np.unique(labels[trainable])):,} identities, "
        f"{chosen.backbone} at {chosen.size}, {chosen.epochs} epochs in all.",
    )
    recorder = Recorder(
        session, pair_miner, dataset.table, refresh_every=chosen.refresh_every, disk_budget_mb=chosen.disk_budget_mb
    )
    return chosen, dataset, learner, recorder


def _initial_network(settings: Settings) -> Embedder | None:
    if not settings.init:
        return None
    initial = Run.open(settings.init)
    network = Model.load(initial, "cpu").network
    if settings.backbone not in (None, network.architecture.backbone, read_settings(initial.settings_file).backbone):
        raise InputError(f"--init {settings.init} has the backbone {network.architecture.backbone}: drop --backbone.")
    return _resized(network, settings)


def _resized(network: Embedder, settings: Settings) -> Embedder:
    """A trained network at the settings' input size, which can change only where no weights depend on it."""
    shape = network.architecture
    width, height = parse_size(settings.size) if settings.size else (shape.width, shape.height)
    fixed = shape.backbone == BUILTIN_BACKBONE or "img_size" in shape.arguments
    if fixed and (width, height) != (shape.width, shape.height):
        raise InputError(f"The weights to start from take {shape.width}x{shape.height} images, not {settings.size}.")
    network.architecture = replace(shape, width=width, height=height)
    return network


def _enrol(session: Session, dataset: Dataset, settings: Settings) -> None:
    """Give the run its images and thumbnails, or check that they are the ones it has."""
    run, recorded = session.run, read_images(session.run)
    if len(recorded):
        check_unchanged(recorded, dataset.table, settings)
        with run.transaction() as database:  # the data may have moved
            moves = set(zip(dataset.table["root"], recorded["root"], strict=True))
            database.executemany("UPDATE images SET root = ?1 WHERE root = ?2 AND ?1 != ?2", moves)
    else:
        record_images(run, dataset.table)
        for note in dataset.notes():
            session.report("note", note)

    def thumbnail(image: int) -> bytes:
        if image % 256 == 0:
            session.progress("Storing thumbnails", image, len(dataset.table))
        return dataset.thumbnail(image)

    add_thumbnails(run, range(len(dataset.table)), thumbnail)
