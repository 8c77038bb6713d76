"""The seconds that mining and recording add to each epoch of a user's own loop, and the disk that they use.

python -m benchmarks.own_loop [ITEMS...]

The loop trains nothing, so all of its time is ours. Embeddings are synthetic: 128 dimensions, 5 items an identity.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import miner

EPOCHS = 6


def measure(items: int, folder: Path) -> tuple[float, float, float]:
    """Seconds to start, mean seconds an epoch, and megabytes an epoch."""
    rng = np.random.default_rng(0)
    labels = np.arange(items) // 5
    # Trained embeddings fill far fewer dimensions than they have.
    latent = rng.normal(size=(labels[-1] + 1, 24))[labels] + 0.5 * rng.normal(size=(items, 24))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    embeddings = torch.tensor(latent @ rng.normal(size=(24, 128)), dtype=torch.float32, device=device)
    loss = torch.zeros((), device=device)

    started = time.perf_counter()
    with miner.watch(folder, miner.PairMiner(labels), refresh_every=2) as monitor:
        sampler = miner.PairSampler(monitor, batch_size=128)
        ready = time.perf_counter()
        for _ in range(EPOCHS):
            if monitor.refresh_due():
                monitor.refresh(embeddings)
            for step, _ in enumerate(sampler):
                sampler.indices_tuple(step, device)
                monitor.step(loss=loss)
            monitor.end_epoch()
        ended = time.perf_counter()
    megabytes = sum(file.stat().st_size for file in folder.glob("*/*")) / 1e6
    return ready - started, (ended - ready) / EPOCHS, megabytes / EPOCHS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(3000, Path(scratch, "warm-up"))
        print("| Items | Start | Each epoch | Disk an epoch |\n| --- | --- | --- | --- |")
        for items in map(int, sys.argv[1:] or (13_624, 100_000)):
            start, epoch, disk = measure(items, Path(scratch, str(items)))
            print(f"| {items:,} | {start:.2f} s | {epoch:.2f} s | {disk:.1f} MB |")
