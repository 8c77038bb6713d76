"""Feeding cached pixels to the network."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from miner.model.capabilities import capabilities
from miner.model.network import Embedder
from miner.progress import Progress, silent

# Image ids to (k, height, width, channels) uint8.
TakePixels = Callable[[np.ndarray], np.ndarray]


def feed(take: TakePixels, batches: Sequence[np.ndarray], device: torch.device) -> Iterator[torch.Tensor]:
    """Each batch as (k, channels, height, width) in [0, 1], with the next one read from disk meanwhile."""
    pinned = capabilities(device).pinned_memory

    def read(images: np.ndarray) -> torch.Tensor:
        pixels = torch.from_numpy(take(images))
        return pixels.pin_memory() if pinned else pixels

    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(read, images) for images in batches)
        upcoming = next(reads, None)
        while upcoming:
            pixels, upcoming = upcoming.result(), next(reads, None)
            yield pixels.to(device, non_blocking=pinned).permute(0, 3, 1, 2).float().div_(255)


@torch.no_grad()
def embed(
    network: Embedder, take: TakePixels, images: np.ndarray, progress: Progress = silent, task: str = "Embedding"
) -> np.ndarray:
    device, shape = network.mean.device, network.architecture
    # On a CPU, batches small enough to stay in its cache are the fastest.
    batch_size = max(1, (2**17 if device.type == "cpu" else 2**23) // (shape.width * shape.height))
    starts = range(0, len(images), batch_size)
    embeddings = torch.empty(len(images), shape.dimensions, device=device)
    network.eval()
    for start, pixels in zip(starts, feed(take, [images[at : at + batch_size] for at in starts], device), strict=True):
        embeddings[start : start + batch_size] = network(pixels)
        progress(task, start + len(pixels), len(images))
    return embeddings.cpu().numpy()
