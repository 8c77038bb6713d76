"""The embeddings of a catalog's images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from miner.data.cache import Pixels, load_pixels
from miner.data.catalog import Catalog
from miner.model.embedding import embed
from miner.model.feature_cache import embed_features, load_features
from miner.model.trained import Model
from miner.progress import Progress


@dataclass(frozen=True)
class Embedded:
    catalog: Catalog  # of the readable images, which the rest follow row for row
    embeddings: np.ndarray
    digests: list[str]
    thumbnail: Callable[[int], bytes]


def model_pixels(model: Model, catalog: Catalog, progress: Progress, *, allow_unreadable: bool = False) -> Pixels:
    """The images as the network takes them. Unless that is allowed, a mostly unreadable catalog is refused."""
    shape = model.network.architecture
    return load_pixels(
        catalog, (shape.width, shape.height), shape.channels, progress, allow_unreadable=allow_unreadable
    )


def embed_catalog(
    model: Model, catalog: Catalog, progress: Progress, *, allow_unreadable: bool = False, exact: bool = False
) -> Embedded:
    """A pretrained backbone's features come from the cache, in half precision, unless they must be `exact`."""
    network, pixels = model.network, model_pixels(model, catalog, progress, allow_unreadable=allow_unreadable)
    images = np.arange(len(pixels))
    if network.architecture.is_pretrained and not exact:
        embeddings = embed_features(network, load_features(network, pixels.take, len(pixels), progress).take, images)
    else:
        embeddings = embed(network, pixels.take, images, progress)
    return Embedded(pixels.catalog, embeddings, pixels.digests, pixels.thumbnail)
