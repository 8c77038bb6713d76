"""The seconds that mining and recording add to each epoch of a user's own loop, and the disk that they use.

python -m benchmarks.own_loop [ITEMS...]

The loop trains nothing, so all of its time is ours. It refreshes every third epoch, as by default. Embeddings are
synthetic: 128 dimensions, 5 items an identity. With `update`, every epoch is solved on new costs.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import miner

EPOCHS = 6


def measure(items: int, folder: Path, *, updates: bool) -> tuple[float, float]:
    """Mean seconds an epoch, and megabytes an epoch."""
    rng = np.random.default_rng(0)
    labels = np.arange(items) // 5
    # Trained embeddings fill far fewer dimensions than they have.
    latent = rng.normal(size=(labels[-1] + 1, 24))[labels] + 0.5 * rng.normal(size=(items, 24))
    device = "cuda" if torch.cuda.is_available() else "cpu"
    embeddings = torch.tensor(latent @ rng.normal(size=(24, 128)), dtype=torch.float32, device=device)
    loss = torch.zeros((), device=device)

    with miner.watch(folder, miner.PairMiner(labels)) as monitor:
        sampler = miner.PairSampler(monitor, batch_size=128)
        started = time.perf_counter()
        for _ in range(EPOCHS):
            if monitor.refresh_due():
                monitor.refresh(embeddings)
            for step, batch in enumerate(sampler):
                sampler.indices_tuple(step, device)
                if updates:
                    monitor.update(batch, embeddings[batch])
                monitor.step(loss=loss)
            monitor.end_epoch()
        ended = time.perf_counter()
    megabytes = sum(file.stat().st_size for file in folder.glob("*/*")) / 1e6
    return (ended - started) / EPOCHS, megabytes / EPOCHS


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for items in (5000, 21_000):  # Loads the compiled code.
            measure(items, Path(scratch, f"warm-up-{items}"), updates=False)
        print("| Items | Each epoch | With `update` | Disk an epoch |\n| --- | --- | --- | --- |")
        for items in map(int, sys.argv[1:] or (400, 13_624, 136_240)):
            plain, disk = measure(items, Path(scratch, str(items)), updates=False)
            updated, _ = measure(items, Path(scratch, f"{items}-updates"), updates=True)
            print(f"| {items:,} | {plain:.2f} s | {updated:.2f} s | {disk:.1f} MB |")
