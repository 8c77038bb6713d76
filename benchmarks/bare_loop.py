"""A run's images a second, against a bare PyTorch loop over the same network, loss, optimisers and tensors.

python -m benchmarks.bare_loop RUN

Give it a run that has just finished on this machine. The bare loop does not augment, mine, validate or record.
"""

import sys
import time

import pandas as pd
import torch

from miner.progress import silent
from miner.runs.history import read_epochs
from miner.runs.run import Run
from miner.runs.settings import BUILTIN_BACKBONE, read_settings
from miner.training.dataset import load_dataset, read_catalogs
from miner.training.losses import BatchLoss, Targets
from miner.training.model import Model
from miner.training.optimisers import make_optimisers

BATCHES, WARM_UP, STEPS = 16, 10, 200
STAGES = ["train_seconds", "record_seconds", "embed_seconds", "solve_seconds", "validate_seconds"]


def bare_rate(run: Run) -> float:
    settings = read_settings(run.settings_file)
    network = Model.load(run, settings.device).network.train()
    shape, device = network.architecture, network.mean.device
    dataset = load_dataset(read_catalogs(settings, silent), settings, shape.channels, silent)
    identities, batches = torch.tensor(pd.factorize(dataset.table["identity"])[0], device=device), []
    for images in torch.randint(len(identities), (BATCHES, settings.batch_size // 2)).repeat(1, 2):
        pixels = torch.from_numpy(dataset.take(images.numpy())).to(device).permute(0, 3, 1, 2) / 255
        batches.append((pixels, Targets(None, None, identities[images], torch.zeros_like(identities[images]))))
    loss = BatchLoss(shape.dimensions)
    optimisers = make_optimisers(network, loss, settings.lr / 10, from_scratch=shape.backbone == BUILTIN_BACKBONE)
    for step in range(-WARM_UP, STEPS):
        if step == 0:
            network.mean.sum().item()  # waits for the GPU
            started = time.perf_counter()
        pixels, targets = batches[step % BATCHES]
        loss(network(pixels), targets).backward()
        for optimiser in optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
    network.mean.sum().item()
    return STEPS * settings.batch_size / (time.perf_counter() - started)


if __name__ == "__main__":
    run = Run.open(sys.argv[1])
    totals, bare = read_epochs(run)[["images_seen", *STAGES]].sum(), bare_rate(run)
    print(f"Bare loop: {bare:,.0f} images a second")
    for name, stages in (("Training and recording", STAGES[:2]), ("With mining and validation too", STAGES)):
        rate = totals["images_seen"] / totals[stages].sum()
        print(f"{name}: {rate:,.0f}, or {rate / bare:.0%}")
