"""The regions of two images that make them similar, for any backbone.

The heat at a place in a feature map is the similarity that would be lost, to first order, if the features there were
replaced by the image's average ones: the gradient times the features' difference from their mean.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from miner.model.network import Embedder

# A coarser map cannot tell a mark from its surroundings, and a finer one shows single edges.
_FEWEST_CELLS, _MOST_CELLS, _FINEST_STRIDE = 32, 256, 4
_MOST_EXTRA_TOKENS = 8  # class and register tokens, which come before the patches

Grid = tuple[int, int]  # rows, columns


@dataclass(frozen=True)
class _Output:
    """What one of the backbone's modules gave."""

    name: str
    module: nn.Module
    tensor: torch.Tensor

    @property
    def depth(self) -> int:
        return self.name.count(".")


def heat_maps(network: Embedder, images: torch.Tensor) -> tuple[float, torch.Tensor]:
    """For (2, channels, height, width) images: their cosine similarity, and (2, height, width) of heat from 0 to 1."""
    with torch.no_grad():
        embeddings = network.eval()(images)
    turns = range(network.architecture.turns)
    turned = [_heat(network, images.rot90(turn, (2, 3)), embeddings.flip(0)).rot90(-turn, (1, 2)) for turn in turns]
    heat = torch.stack(turned).sum(dim=0).clamp(min=0)
    return float(embeddings[0] @ embeddings[1]), heat / heat.amax(dim=(1, 2), keepdim=True).clamp(min=1e-12)


def _heat(network: Embedder, images: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """Of each image as it lies, towards the other's embedding."""
    images = images.clone().requires_grad_()
    with torch.enable_grad(), _recording(network) as outputs:
        # Taken before it is scaled to unit length, or two equal images would have no gradient.
        unscaled = network.neck(network.features(images, turns=1))
        similarities = (unscaled * others).sum(dim=1) / unscaled.detach().norm(dim=1)
        size = images.shape[2], images.shape[3]
        maps = _transformer_blocks(outputs) or _stages(outputs, size) or [(images, size)]
        gradients = torch.autograd.grad(similarities.sum(), [tensor for tensor, _ in maps], materialize_grads=True)
    heat, stride = torch.zeros(2, 1, *size), max(_FINEST_STRIDE, math.sqrt(size[0] * size[1] / _MOST_CELLS))
    for (tensor, grid), gradient in zip(maps, gradients, strict=True):
        features, gradient = _channels_first(tensor.detach(), grid), _channels_first(gradient, grid)
        lost = (gradient * (features - features.mean(dim=(2, 3), keepdim=True))).sum(dim=1, keepdim=True)
        coarse = min(grid[0], round(size[0] / stride)), min(grid[1], round(size[1] / stride))
        per_image = grid[0] * grid[1] * functional.adaptive_avg_pool2d(lost.cpu(), coarse)  # alike on every grid
        heat += functional.interpolate(per_image, size, mode="bilinear")
    return heat[:, 0]


@contextmanager
def _recording(network: Embedder) -> Iterator[list[_Output]]:
    """The outputs of the network's modules, in the order in which they finish."""
    outputs: list[_Output] = []
    with ExitStack() as hooks:
        for name, module in network.named_modules():

            def record(module: nn.Module, _: object, result: object, name: str = name) -> None:
                tensor = result[0] if isinstance(result, tuple) and result else result
                if isinstance(tensor, torch.Tensor) and tensor.requires_grad and tensor.ndim > 1 and len(tensor) == 2:
                    outputs.append(_Output(name, module, tensor))

            hooks.enter_context(module.register_forward_hook(record))
        yield outputs


def _transformer_blocks(outputs: list[_Output]) -> list[tuple[torch.Tensor, Grid]]:
    """The later blocks of a plain vision transformer. The last is left out, as often only its class token is used."""
    rows, columns = next(iter(_convolution_grids(outputs)), (0, 0))
    numbered = [output for output in outputs if output.tensor.ndim == 3 and output.name.rpartition(".")[2].isdigit()]
    depth = min((output.depth for output in numbered), default=0)
    blocks = [output.tensor for output in numbered if output.depth == depth]
    if not rows or not all(0 <= block.shape[1] - rows * columns <= _MOST_EXTRA_TOKENS for block in blocks):
        return []  # it merges patches, so it has stages as a convolutional network does
    first = max(0, min(2 * len(blocks) // 3, len(blocks) - 2))
    return [(block, (rows, columns)) for block in blocks[first:-1]]


def _stages(outputs: list[_Output], size: Grid) -> list[tuple[torch.Tensor, Grid]]:
    """The end of each stage: of the outputs on one grid, the last of the outermost modules'."""
    grids = _convolution_grids(outputs)
    for rows, columns in grids[:1]:  # pooling and patch merging halve it further
        grids += [(-(-rows // 2**times), -(-columns // 2**times)) for times in range(1, 5)]
    ends = {}
    for output in sorted(outputs, key=lambda output: -output.depth):
        shape = tuple(output.tensor.shape[1:])
        for grid in grids:
            if grid in (shape[1:], shape[:-1]) or shape[:-1] == (grid[0] * grid[1],):
                ends[grid] = output.tensor
                break
    return [(tensor, grid) for grid, tensor in ends.items() if _FEWEST_CELLS <= grid[0] * grid[1] < size[0] * size[1]]


def _convolution_grids(outputs: list[_Output]) -> list[Grid]:
    shapes = (output.tensor.shape for output in outputs if isinstance(output.module, nn.Conv2d))
    return list(dict.fromkeys((shape[2], shape[3]) for shape in shapes))


def _channels_first(tensor: torch.Tensor, grid: Grid) -> torch.Tensor:
    if tensor.ndim == 3:
        tensor = tensor[:, -grid[0] * grid[1] :].unflatten(1, grid)
    elif tensor.shape[2:] == grid:
        return tensor.float()
    return tensor.permute(0, 3, 1, 2).float()
