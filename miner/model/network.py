"""The branch of the Siamese network: pixels in, a unit-length embedding out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from miner.errors import InputError
from miner.model.devices import mixed_precision
from miner.runs.settings import BUILTIN_BACKBONE


@dataclass(frozen=True)
class Architecture:
    """All that is needed to rebuild a network with no download."""

    backbone: str  # builtin, or a timm architecture
    arguments: dict[str, Any]  # for timm.create_model, or for the built-in network
    width: int
    height: int
    channels: int
    mean: list[float]
    std: list[float]
    dimensions: int


class Embedder(nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(self, architecture: Architecture, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.architecture = architecture
        self.backbone = _blank_backbone(architecture) if backbone is None else backbone
        self.register_buffer("mean", torch.tensor(architecture.mean).view(1, -1, 1, 1))
        self.register_buffer("std", torch.tensor(architecture.std).view(1, -1, 1, 1))
        with torch.no_grad():
            blank = torch.zeros(1, architecture.channels, architecture.height, architecture.width)
            features = self.backbone.eval()(blank).shape[1]
        projection = nn.Linear(features, architecture.dimensions, bias=False)
        nn.init.orthogonal_(projection.weight, gain=0.5)  # keeps a pretrained backbone's distances from the start
        # Centring the embeddings spreads them over the sphere, which makes collapse hard.
        self.neck = nn.Sequential(projection, nn.BatchNorm1d(architecture.dimensions))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """(k, channels, height, width) in [0, 1] to (k, dimensions)."""
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        with mixed_precision(images.device):
            features = self.backbone(images)
        return functional.normalize(self.neck(features.float()))

    def on(self, device: torch.device) -> "Embedder":
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def new_network(backbone: str, size: tuple[int, int], channels: int, filters: int = 32) -> Embedder:
    """An untrained built-in network with `filters` in its first layer, or one on a pretrained timm model."""
    width, height = size
    if backbone == BUILTIN_BACKBONE:
        levels = [0.5] * channels, [0.25] * channels
        return Embedder(Architecture(backbone, {"filters": filters}, width, height, channels, *levels, 128))
    model, name, arguments = _pretrained_backbone(backbone, width, height)
    config: Any = model.pretrained_cfg
    architecture = Architecture(name, arguments, width, height, 3, list(config["mean"]), list(config["std"]), 256)
    try:
        return Embedder(architecture, model)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"{backbone} cannot take {width}x{height} images ({error}). Try another --size.") from error


def _pretrained_backbone(backbone: str, width: int, height: int) -> tuple[nn.Module, str, dict[str, Any]]:
    import timm
    from timm.models import _hub

    try:
        if Path(backbone).is_dir():
            source = f"local-dir:{backbone}"
            config, name, arguments = _hub.load_model_config_from_path(Path(backbone))
        elif "/" in backbone:
            repository = backbone.removeprefix("hf-hub:").removeprefix("hf_hub:")
            source = f"hf-hub:{repository}"
            config, name, arguments = _hub.load_model_config_from_hf(repository)
        elif timm.is_model(backbone):
            source, name, arguments = backbone, backbone.partition(".")[0], {}
            config = vars(timm.get_pretrained_cfg(backbone, allow_unregistered=False))
        else:
            raise LookupError("timm has no model of that name, and there is no such folder")
        arguments = arguments | {"num_classes": 0}
        if config.get("fixed_input_size"):
            arguments["img_size"] = [height, width]
        return timm.create_model(source, pretrained=True, **arguments), name, arguments
    except Exception as error:  # the hub's client, timm and the weight readers share no narrower type
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(
            f"Cannot load the backbone {backbone} ({cause}). Without a download, use --backbone builtin, "
            "or give --backbone a folder that holds a timm model's config.json and weights."
        ) from error


def _blank_backbone(architecture: Architecture) -> nn.Module:
    if architecture.backbone == BUILTIN_BACKBONE:
        return _builtin_backbone(
            architecture.channels, max(architecture.width, architecture.height), **architecture.arguments
        )
    import timm

    return timm.create_model(architecture.backbone, pretrained=False, **architecture.arguments)


def _builtin_backbone(channels: int, side: int, filters: int) -> nn.Module:
    """Halves the image until it is at most 4 cells across, and keeps where each feature lies."""
    layers: list[nn.Module] = []
    features, most = filters, 4 * filters
    while side > 4 or features < most:
        # Pooling first leaves the normalisation a quarter of the work.
        convolution = nn.Conv2d(channels, features, 3, padding=1, bias=False)
        layers += [convolution, nn.MaxPool2d(2, ceil_mode=True), nn.BatchNorm2d(features), nn.ReLU(inplace=True)]
        channels, features, side = features, min(2 * features, most), -(-side // 2)
    layers += [nn.Conv2d(channels, features, 3, padding=1, bias=False), nn.BatchNorm2d(features), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers, nn.Flatten())
