"""Feeding cached pixels to the network."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from miner.mining.arrays import slices
from miner.model.capabilities import capabilities, cpu_has_bfloat16
from miner.model.network import Embedder
from miner.progress import Progress, silent

# Image ids to (k, height, width, channels) uint8.
TakePixels = Callable[[np.ndarray], np.ndarray]


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """It does not wait for the copy, where that is safe."""
    pinned, tensor = capabilities(device).pinned_memory, torch.from_numpy(array)
    return (tensor.pin_memory() if pinned else tensor).to(device, non_blocking=pinned)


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


def feed_evenly(network: Embedder, take: TakePixels, images: np.ndarray) -> Iterator[torch.Tensor]:
    """The images in batches of the size that embeds fastest."""
    device, shape = network.mean.device, network.architecture
    # On a CPU, batches small enough to stay in its cache are the fastest. A transformer's patches take less room.
    pixels = 2**23 if device.type != "cpu" else 2**19 if shape.parts else 2**17
    return feed(take, [images[part] for part in slices(len(images), pixels // (shape.width * shape.height))], device)


def cpu_bfloat16(network: Embedder) -> torch.autocast:
    """Twice as fast, on a CPU that has it in hardware."""
    fast = network.mean.device.type == "cpu" and cpu_has_bfloat16() and not network.architecture.is_foreign
    return torch.autocast("cpu", torch.bfloat16, enabled=fast)


@torch.no_grad()
def embed(
    network: Embedder, take: TakePixels, images: np.ndarray, progress: Progress = silent, task: str = "Embedding"
) -> np.ndarray:
    embeddings = torch.empty(len(images), network.architecture.dimensions, device=network.mean.device)
    done = 0
    network.eval()
    for pixels in feed_evenly(network, take, images):
        embeddings[done : (done := done + len(pixels))] = network(pixels)
        progress(task, done, len(images))
    return embeddings.cpu().numpy()
