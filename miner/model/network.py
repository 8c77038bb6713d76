"""The branch of the Siamese network, from pixels to a unit-length embedding, and the factory that makes one."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import torch
from torch import nn
from torch.nn import functional

from miner.errors import InputError
from miner.model import standalone
from miner.model.architecture import Architecture
from miner.model.capabilities import capabilities, mixed_precision
from miner.model.pretrained import (
    Backbone,
    check_transformers_is_installed,
    first_line,
    pixel_statistics,
    pretrained_backbone,
)
from miner.model.user_code import call_user_function, describe_failure, names_a_function
from miner.runs.settings import BUILTIN_BACKBONE

BUILTIN_DIMENSIONS, PRETRAINED_DIMENSIONS = 128, 256


class Embedder(nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, architecture: Architecture, backbone: nn.Module) -> None:
        super().__init__()
        self.architecture, self.backbone = architecture, backbone
        self.register_buffer("mean", torch.tensor(architecture.mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(1, -1, 1, 1))
        self.feature_count = _count_features(backbone, architecture)
        self.neck = standalone.neck(self.feature_count, architecture.dimensions)
        # This keeps a pretrained backbone's distances from the start.
        nn.init.orthogonal_(self.neck.get_parameter("0.weight"), gain=0.5)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(k, channels, height, width) in [0, 1] to (k, dimensions)."""
        return self.head(self.features(images))

    def features(self, images: torch.Tensor, turns: int | None = None) -> torch.Tensor:
        with mixed_precision(images.device):
            return standalone.mean_features(self.backbone, self.normalised(images), turns or self.architecture.turns)

    def normalised(self, images: torch.Tensor) -> torch.Tensor:
        return ((images - self.mean) / self.std).contiguous(memory_format=self._layout(images.device))

    def head(self, features: torch.Tensor) -> torch.Tensor:
        return functional.normalize(self.neck(features))

    @property
    def is_transformer(self) -> bool:
        """Judged by its layer normalisation, so it holds for ConvNeXt too, which is fine-tuned in the same way."""
        return any(isinstance(layer, nn.LayerNorm) for layer in self.backbone.modules())

    def on(self, device: torch.device) -> Embedder:
        if self.architecture.is_foreign:  # It keeps its own layout, and may have weights of any rank.
            return self.to(device)
        return self.to(device, memory_format=self._layout(device))  # type: ignore[call-overload]

    def resized(self, size: tuple[int, int]) -> Embedder:
        """This network, for inputs of another width and height. That works only where no weights depend on them."""
        old, new = self.architecture, replace(self.architecture, width=size[0], height=size[1])
        fixed = old.source == "builtin" or "img_size" in old.arguments
        if new != old and not old.parts and (fixed or _count_features(self.backbone, new) != self.feature_count):
            raise InputError(
                f"The weights to start from take {old.width}x{old.height} images, not {new.width}x{new.height}."
            )
        self.architecture = new
        return self

    def with_turns(self, turns: int) -> Embedder:
        shape = self.architecture
        if turns > 1 and shape.width != shape.height:
            raise InputError(f"--turns {turns} needs a square --size, not {shape.width}x{shape.height}.")
        self.architecture = replace(shape, turns=turns)
        return self

    def _layout(self, device: torch.device) -> torch.memory_format:
        """Channels last is faster, but other people's code may call `view`, which fails on it."""
        fast = capabilities(device).channels_last and not self.architecture.is_foreign
        return torch.channels_last if fast else torch.contiguous_format


def new_network(
    backbone: str, size: tuple[int, int], channels: int, filters: int = 32, *, dimensions: int | None = None
) -> Embedder:
    """A network on the CPU, with a new neck on the backbone that `--backbone` names.

    `channels` and `filters`, the width of the first layer, are the built-in network's. All others take RGB.
    """
    width, height = size
    if backbone == BUILTIN_BACKBONE:
        module = standalone.builtin_backbone(channels, max(size), filters)
        made = Backbone(module, "builtin", backbone, {"filters": filters}, [0.5] * channels, [0.25] * channels)
    elif names_a_function(backbone):
        module = call_user_function(backbone)
        made = Backbone(module, "function", backbone, {}, *pixel_statistics(module))
    else:
        made = pretrained_backbone(backbone, width, height)
    dimensions = dimensions or (BUILTIN_DIMENSIONS if made.source == "builtin" else PRETRAINED_DIMENSIONS)
    shape = width, height, len(made.mean), made.mean, made.std, dimensions, made.parts
    return Embedder(Architecture(made.source, made.name, made.arguments, *shape), made.module)


def restored_network(architecture: Architecture, weights: Mapping[str, torch.Tensor]) -> Embedder:
    """A saved network, on the CPU. Only a user's function can need a download."""
    name = architecture.backbone
    if architecture.source == "transformers":
        check_transformers_is_installed(name)
    is_function = architecture.source == "function"
    backbone = call_user_function(name) if is_function else standalone.blank_backbone(asdict(architecture))
    network = Embedder(architecture, backbone)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        mismatch = str(error).splitlines()[-1].strip()[:200]
        cause = "function" if is_function else "library"
        raise InputError(
            f"The saved weights do not fit the backbone {name}, so its {cause} has changed since training: {mismatch}"
        ) from error
    return network


def untrained_batch_norms(network: nn.Module) -> list[nn.BatchNorm1d | nn.BatchNorm2d]:
    """The layers whose statistics are still the initial ones: the neck's, and those of an untrained backbone."""
    return [
        layer
        for layer in network.modules()
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d)
        and layer.running_var is not None
        and bool((layer.running_var == 1).all())
    ]


def _count_features(backbone: nn.Module, architecture: Architecture) -> int:
    name, size = architecture.backbone, f"{architecture.width}x{architecture.height}"
    blank = torch.zeros(
        2, architecture.channels, *((16, 16) if architecture.parts else (architecture.height, architecture.width))
    )
    try:
        with torch.no_grad():
            features = backbone.cpu().eval()(blank)
    except Exception as error:  # Each model refuses a size in its own way.
        cause = describe_failure(error) if architecture.source == "function" else first_line(error)
        raise InputError(f"{name} cannot take {size} images ({cause}). Try another --size.") from error
    if not isinstance(features, torch.Tensor) or features.ndim < 2 or len(features) != len(blank):
        given = f"shape {tuple(features.shape)}" if isinstance(features, torch.Tensor) else type(features).__name__
        raise InputError(f"The backbone {name} must give a tensor of (images, features), but 2 images gave {given}.")
    return features[0].numel()
