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
from miner.loops.tensorboard import require_tensorboard
from miner.model.checkpoints import Checkpoint
from miner.model.devices import peak_memory, pick_device, tune_for_training
from miner.model.gpu_advice import why_no_gpu
from miner.progress import silent
from miner.runs.run import Run
from miner.runs.session import Session, Stopped
from miner.runs.settings import Settings, read_settings
from miner.runs.status import update_status
from miner.training.dataset import Dataset, load_stores
from miner.training.setup import new_learner, prepare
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
    if settings.tensorboard:
        require_tensorboard()
    device = pick_device(settings.device)
    tune_for_training()
    with _process_group() as ranks, _advising_on_memory(session):
        _record_device(session, settings.device, device, ranks)
        ready = prepare(session, settings, device, ranks)
        settings, dataset = ready.settings, ready.dataset
        assert settings.refresh_every
        tracker = EpochTracker(
            session,
            ready.pair_miner,
            dataset.table,
            refresh_every=settings.refresh_every,
            disk_budget_mb=settings.disk_budget_mb,
            tensorboard=settings.tensorboard,
            on_pairs=lambda pairs: _record_memory(run, device),
        )
        if ranks.size > 1:
            catalogs = [store.catalog for store in dataset.stores]
            checkpoint = ready.learner.checkpoint().on_cpu()  # pickled GPU tensors would arrive on rank 0's card
            ranks.on_rank_zero(lambda: _Start(settings, checkpoint, tracker.epochs_done, catalogs, dataset.table))
        Trainer(Monitor(tracker, ranks), ready.pair_miner, ready.learner, dataset, settings, ready.budget).train()
        _record_memory(run, device)


def train_beside_rank_zero() -> None:
    with _process_group() as ranks, suppress(Stopped):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # rank 0 stops everyone at the same step
        start: _Start = ranks.receive()
        settings, network = start.settings, start.checkpoint.network()
        dataset = Dataset(start.table, load_stores(start.catalogs, settings, network.architecture.channels, silent))
        device = pick_device(settings.device)
        tune_for_training()
        learner = new_learner(network, dataset, settings, device, ranks, None)
        learner.restore(start.checkpoint, start.epochs_done)
        Trainer(Monitor(None, ranks), None, learner, dataset, settings).train()


def _record_device(session: Session, asked: str, device: torch.device, ranks: Ranks) -> None:
    advice = why_no_gpu() if asked == "auto" and device.type == "cpu" else None
    name = str(device) if ranks.size == 1 else f"{ranks.size} x {device.type}"
    update_status(session.run, device=name, device_note=advice.text if advice else "", device_memory_mb=None)
    if advice:
        session.report("warning" if advice.gpu_unused else "note", f"Training on the CPU. {advice.text}")


def _record_memory(run: Run, device: torch.device) -> None:
    if used := peak_memory(device):
        update_status(run, device_memory_mb=used / 1e6)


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
