"""Runs a backbone on each image once, and serves the features from memory-mapped files."""

import hashlib
import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from miner.data.cache_folder import cache_root, locked, trim
from miner.data.shards import Records, are_stored, keys_of, write_shard
from miner.mining.arrays import slices
from miner.model.embedding import TakePixels, cpu_bfloat16, feed_evenly, upload
from miner.model.network import Embedder
from miner.progress import Progress

# Image ids to (k, features) float16.
TakeFeatures = Callable[[np.ndarray], np.ndarray]

_FORMAT = 1  # raise it when the features of the same weights change
_SHARD_IMAGES = 128  # at least; an interrupted pass keeps the shards that it finished
_MOST_SHARDS = 32  # from one pass, as each is an open file


class Features:
    def __init__(self, records: Records) -> None:
        self._records = records

    def take(self, images: np.ndarray) -> np.ndarray:
        return np.stack(self._records.take(images)).view(np.float16)


def load_features(
    network: Embedder, take: TakePixels, count: int, progress: Progress, task: str = "Embedding"
) -> Features:
    """Of the first `count` images. Each is kept under its backbone's weights and its pixels, so its size and crop."""
    folder = cache_root() / "features" / f"{_backbone_digest(network)}-v{_FORMAT}"
    keys = _keys(take, count, progress)
    with locked(folder, progress):
        absent = np.flatnonzero(~are_stored(folder, keys) & ~keys.duplicated())
    for part in slices(len(absent), max(_SHARD_IMAGES, math.ceil(len(absent) / _MOST_SHARDS))):
        rows: list[np.ndarray] = []
        for pixels in feed_evenly(network, take, absent[part]):
            progress(task, part.start + len(rows), len(absent))
            rows += list(_features(network, pixels))
        with locked(folder, progress):  # only now, so that a paused run keeps no one waiting
            write_shard(folder, zip(keys[absent[part]], (row.tobytes() for row in rows), strict=True))
    with locked(folder, progress):
        records = Records(folder, keys)
    trim("features/*/*.shard*", keep=records.files)
    return Features(records)


@torch.no_grad()
def embed_features(network: Embedder, take: TakeFeatures, images: np.ndarray) -> np.ndarray:
    network.eval()
    embeddings = np.empty((len(images), network.architecture.dimensions), np.float32)
    for part in slices(len(images), 512):
        embeddings[part] = network.head(upload(take(images[part]), network.mean.device).float()).cpu().numpy()
    return embeddings


@torch.no_grad()
def _features(network: Embedder, pixels: torch.Tensor) -> np.ndarray:
    with cpu_bfloat16(network):
        features = network.eval().features(pixels).cpu()
    largest = torch.finfo(torch.float16).max
    return features.clamp(-largest, largest).half().numpy()


def _backbone_digest(network: Embedder) -> str:
    shape = network.architecture
    digest = hashlib.sha256(repr((shape.backbone, shape.arguments, shape.width, shape.height, shape.turns)).encode())
    for tensor in (network.mean, network.std, *network.backbone.state_dict().values()):
        digest.update(tensor.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()[:24]


def _keys(take: TakePixels, count: int, progress: Progress) -> pd.Index:
    digests = []
    for part in slices(count, 64):
        progress("Looking for stored features", part.start, count)
        images = np.arange(part.start, min(part.stop, count))
        digests += [hashlib.sha256(pixels.tobytes()).digest()[:8] for pixels in take(images)]
    return keys_of(digests)
