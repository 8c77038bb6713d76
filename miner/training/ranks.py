"""Where a training process starts: as the leader that owns the run or, under torchrun, as a follower."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

import torch
from torch import distributed

from miner.loops.monitor import Monitor
from miner.loops.team import Team
from miner.model.checkpoints import Checkpoint
from miner.model.devices import pick_device
from miner.progress import silent
from miner.runs.session import Session, Stopped
from miner.runs.settings import Settings, read_settings
from miner.training.dataset import load_dataset, read_catalogs
from miner.training.learner import Learner
from miner.training.setup import prepare
from miner.training.trainer import Trainer


def lead(session: Session, epochs: int | None = None) -> None:
    """Train the session's run to its end, or to `epochs` in all."""
    settings = read_settings(session.run.settings_file)
    if epochs is not None:
        settings = replace(settings, epochs=epochs)
    device = pick_device(settings.device)
    with _joined() as team:
        session.describe(device=str(device) if team.size == 1 else f"{team.size} x {device.type}")
        try:
            settings, dataset, learner, recorder = prepare(session, settings, device)
            if team.size > 1:
                team.lead(lambda: (settings, learner.checkpoint(), recorder.epochs_done))
            Trainer(Monitor(recorder, team), learner, dataset, settings).train()
        except torch.OutOfMemoryError as error:
            raise MemoryError(
                f"The device ran out of memory. Lower batch_size in {session.run.settings_file} and resume, "
                "or start again with a smaller --size or --backbone."
            ) from error


def follow() -> None:
    """Train beside rank 0, which sends all but the images."""
    with _joined() as team, suppress(Stopped):
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)  # rank 0 stops everyone at the same step
        start: tuple[Settings, Checkpoint, int] = team.receive()
        settings, checkpoint, epochs_done = start
        network = checkpoint.network()
        dataset = load_dataset(read_catalogs(settings, silent), settings, network.architecture.channels, silent)
        learner = Learner(network, dataset.take, settings, pick_device(settings.device))
        learner.restore(checkpoint, epochs_done)
        Trainer(Monitor(None, team), learner, dataset, settings).train()


@contextmanager
def _joined() -> Iterator[Team]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team()
        return
    on_gpus = torch.cuda.is_available() and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpus else "gloo")
    try:
        yield Team()
    finally:
        distributed.destroy_process_group()
