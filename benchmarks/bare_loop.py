"""A run's images a second, against a bare PyTorch loop over the same network, loss, optimisers and tensors.

python -m benchmarks.bare_loop RUN

Give it a run that has just finished on this machine. The bare loop does not augment, mine, validate or record.
"""

import sys
import time

import numpy as np
import pandas as pd
import torch

from miner.mining.batches import cut_into_batches
from miner.model.embedding import cpu_bfloat16
from miner.model.trained import Model
from miner.progress import silent
from miner.runs.history import read_epochs, read_pairs
from miner.runs.run import Run
from miner.runs.settings import BUILTIN_BACKBONE, read_settings
from miner.training.dataset import load_dataset, read_catalogs
from miner.training.losses import BatchLoss, Targets
from miner.training.optimisers import make_optimisers

WARM_UP, STEPS = 10, 250
STAGES = ["train_seconds", "record_seconds", "embed_seconds", "solve_seconds", "validate_seconds"]


def bare_rate(run: Run) -> float:
    settings = read_settings(run.settings_file)
    network = Model.load(run, settings.device).network.train()
    shape, device = network.architecture, network.mean.device
    dataset = load_dataset(read_catalogs(settings, silent), settings, shape.channels, silent)
    identities = torch.tensor(pd.factorize(dataset.table["identity"])[0], device=device)
    pairs = (read_pairs(run, 1, kind)[["a", "b"]].to_numpy() for kind in ("matching", "different"))
    batches = []
    for batch in cut_into_batches(*pairs, settings.batch_size, np.random.default_rng(0))[:STEPS]:
        pixels = torch.from_numpy(dataset.take(batch.images)).to(device).permute(0, 3, 1, 2) / 255
        batches.append((pixels, Targets(None, None, identities[batch.images], torch.zeros(len(pixels), device=device))))
    np.ones(30_000_000, np.uint8)  # once glibc has freed so large a block, it stops unmapping the activations
    loss = BatchLoss(shape.dimensions)
    optimisers = make_optimisers(network, loss, settings.lr, from_scratch=shape.backbone == BUILTIN_BACKBONE)
    seen = 0
    for step in range(-WARM_UP, STEPS):
        if step == 0:
            network.mean.sum().item()  # waits for the GPU
            started, seen = time.perf_counter(), 0
        pixels, targets = batches[step % len(batches)]
        seen += len(pixels)
        with cpu_bfloat16(network):
            embeddings = network(pixels)
        loss(embeddings.float(), targets).backward()
        for optimiser in optimisers.values():
            optimiser.step()
            optimiser.zero_grad()
    network.mean.sum().item()
    return seen / (time.perf_counter() - started)


if __name__ == "__main__":
    run = Run.open(sys.argv[1])
    totals, bare = read_epochs(run)[["images_seen", *STAGES]].sum(), bare_rate(run)
    print(f"Bare loop: {bare:,.0f} images a second")
    for name, stages in (("Training and recording", STAGES[:2]), ("With mining and validation too", STAGES)):
        rate = totals["images_seen"] / totals[stages].sum()
        print(f"{name}: {rate:,.0f}, or {rate / bare:.0%}")
