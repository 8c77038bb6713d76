"""Where a training process starts: as rank 0, which owns the run, or under torchrun as one of the other ranks."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import pandas as pd
import torch
from torch import distributed

from miner.data.catalog import Catalog
from miner.errors import is_out_of_memory
from miner.loops.epochs import EpochTracker
from miner.loops.monitor import Monitor
from miner.loops.ranks import Ranks
from miner.model.checkpoints import Checkpoint
from miner.model.devices import pick_device
from miner.progress import silent
from miner.runs.session import Session, Stopped
from miner.runs.settings import Settings, read_settings
from miner.runs.status import update_status
from miner.training.dataset import Dataset, load_stores
from miner.training.learner import Learner
from miner.training.setup import prepare
from miner.training.trainer import Trainer


class _Start(NamedTuple):
    """All that the other ranks need, but the images."""

    settings: Settings
    checkpoint: Checkpoint
    epochs_done: int
    catalogs: list[Catalog]
    table: pd.DataFrame


def train_run(session: Session) -> None:
    """Train the session's run to its end."""
    run = session.run
    settings = read_settings(run.settings_file)
    device = pick_device(settings.device)
    with _process_group() as ranks, _advising_on_memory(session):
        update_status(run, device=str(device) if ranks.size == 1 else f"{ranks.size} x {device.type}")
        ready = prepare(session, settings, device)
        settings, dataset = ready.settings, ready.dataset
        assert settings.refresh_every
        tracker = EpochTracker(
            session,
            ready.pair_miner,
            dataset.table,
            refresh_every=settings.refresh_every,
            disk_budget_mb=settings.disk_budget_mb,
        )
        if ranks.size > 1:
            catalogs = [store.catalog for store in dataset.stores]
            ranks.on_rank_zero(
                lambda: _Start(
                    settings, _on_cpu(ready.learner.checkpoint()), tracker.epochs_done, catalogs, dataset.table
                )
            )
        Trainer(Monitor(tracker, ranks), ready.pair_miner, ready.learner, dataset, settings).train()


def train_beside_rank_zero() -> None:
    with _process_group() as ranks, suppress(Stopped):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # rank 0 stops everyone at the same step
        start: _Start = ranks.receive()
        settings, network = start.settings, start.checkpoint.network()
        dataset = Dataset(start.table, load_stores(start.catalogs, settings, network.architecture.channels, silent))
        device = pick_device(settings.device)
        learner = Learner(network, dataset.take, settings, device, identities=start.table["identity"])
        learner.restore(start.checkpoint, start.epochs_done)
        Trainer(Monitor(None, ranks), None, learner, dataset, settings).train()


def _on_cpu(checkpoint: Checkpoint) -> Checkpoint:
    """Pickled GPU tensors would arrive on rank 0's card."""
    groups = {group: {name: t.cpu() for name, t in tensors.items()} for group, tensors in checkpoint.groups.items()}
    return Checkpoint(groups, checkpoint.notes)


@contextmanager
def _advising_on_memory(session: Session) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_out_of_memory(error):
            error.add_note(
                f"Lower batch_size in {session.run.settings_file} and resume, "
                "or start again with a smaller --size or --backbone."
            )
        raise


@contextmanager
def _process_group() -> Iterator[Ranks]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Ranks()
        return
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    try:
        yield Ranks()
    finally:
        distributed.destroy_process_group()
