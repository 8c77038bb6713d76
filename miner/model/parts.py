"""Finds the subject's parts in a sample of images, with no labels, for `PartFeatures`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from miner.mining.arrays import slices, spread_evenly
from miner.model.capabilities import mixed_precision
from miner.model.embedding import TakePixels, cpu_bfloat16, feed_evenly
from miner.model.network import Embedder
from miner.model.standalone import PartFeatures
from miner.model.whitening import principal_axes
from miner.progress import Progress

SAMPLE_IMAGES = 128
WHOLE_IMAGE_SHARE = 0.25  # of the features' variance, for what lies in no part
_CLUSTERING_STEPS = 15


@torch.no_grad()
def fit_parts(network: Embedder, take: TakePixels, images: np.ndarray, progress: Progress, task: str) -> None:
    pooling = network.backbone
    assert isinstance(pooling, PartFeatures)
    patches, class_tokens, attention = _sample(network, pooling, take, images, partial(progress, task))
    device = network.mean.device
    batches = slices(len(patches), 16)
    pooling.patch_mean.copy_(patches[:, :, -1].float().mean(dim=(0, 1)))
    directions = torch.cat([pooling.directions(patches[each].to(device).float()).cpu() for each in batches]).flatten(
        0, 1
    )
    foreground = _foreground(directions, attention.flatten())
    pooling.foreground.copy_(foreground)
    pooling.parts.copy_(_cluster(directions[directions @ foreground >= 0], len(pooling.parts)))

    pooled = (pooling.pool(patches[each].to(device).float()) for each in batches)
    shares, sums = (torch.cat(each) for each in zip(*pooled, strict=True))
    pooling.part_means.copy_(sums.sum(dim=0) / shares.sum(dim=0).clamp(min=1e-9))
    variances, axes = principal_axes(pooling.deviations(shares, sums).flatten(0, 1).cpu())
    kept = (axes / variances[:, None] ** 0.25)[: pooling.projection.shape[1]]  # half way to equal variances
    pooling.projection.copy_(functional.pad(kept.T, (0, pooling.projection.shape[1] - len(kept))))

    whole = torch.cat([pooling.describe_whole(patches[each].float(), class_tokens[each]) for each in batches])
    in_parts, in_whole = (each.var(dim=0).sum() for each in (pooling.describe_parts(shares, sums).cpu(), whole))
    pooling.whole_weight.copy_(
        (in_parts / in_whole.clamp(min=1e-9) * WHOLE_IMAGE_SHARE / (1 - WHOLE_IMAGE_SHARE)).sqrt()
    )


def _sample(
    network: Embedder, pooling: PartFeatures, take: TakePixels, images: np.ndarray, report: Callable[[int, int], None]
) -> list[torch.Tensor]:
    """The patches and class tokens of some of the images, and the attention that each patch gets."""
    sample = images[spread_evenly(len(images), SAMPLE_IMAGES)]
    found: list[tuple[torch.Tensor, ...]] = []
    network.eval()
    with _class_attention(pooling.model) as attention:
        for pixels in feed_evenly(network, take, sample):
            report(sum(len(each[0]) for each in found), len(sample))
            with cpu_bfloat16(network), mixed_precision(pixels.device):
                patches, class_tokens = pooling.tokens(network.normalised(pixels))
            found.append((patches.half().cpu(), class_tokens.cpu(), attention.pop().cpu()))
    return [torch.cat(each) for each in zip(*found, strict=True)]


@contextmanager
def _class_attention(model: Any) -> Iterator[list[torch.Tensor]]:
    """Collects, for each batch, the class token's attention to the patches in the last block but one."""
    layer, collected = model.blocks[max(0, len(model.blocks) - 2)].attn, []

    def collect(module: object, inputs: object, projected: torch.Tensor) -> None:
        queries, keys, _ = projected.float().unflatten(2, (3, layer.num_heads, -1)).unbind(2)
        scores = (layer.q_norm(queries[:, :1]) * layer.k_norm(keys[:, model.num_prefix_tokens :])).sum(dim=3)
        collected.append((scores * layer.scale).softmax(dim=1).mean(dim=2))

    with layer.qkv.register_forward_hook(collect):
        yield collected


def _foreground(directions: torch.Tensor, attention: torch.Tensor) -> torch.Tensor:
    """The direction in which patches get more attention. Attention itself dwells on eyes and hooves, and this takes in
    whatever goes with them."""
    target = attention.clamp(min=1e-12).log()
    target = (target - target.mean()) / target.std().clamp(min=1e-6)
    covariance = directions.T @ directions / len(directions) + 1e-3 * torch.eye(directions.shape[1])
    return torch.linalg.solve(covariance, directions.T @ target / len(directions))


def _cluster(directions: torch.Tensor, count: int) -> torch.Tensor:
    """k-means on the unit sphere."""
    centres = directions[torch.randint(len(directions), (count,), generator=torch.Generator().manual_seed(0))]
    for _ in range(_CLUSTERING_STEPS):
        nearest = (directions @ centres.T).argmax(dim=1)
        centres = functional.normalize((1e-6 * centres).index_add_(0, nearest, directions))  # an empty one stays
    return centres
