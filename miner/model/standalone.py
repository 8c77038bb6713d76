"""Embeds images with the Pair Miner model in this folder: python embed.py OUT.npy IMAGE...

Needs torch, safetensors, NumPy and Pillow, and whatever "source" in config.json names: timm, transformers, or the
module of your own function. Crop images to their boxes first, with the margin in config.json. Two images are alike
when their embeddings' dot product is near 1.

Pair Miner rebuilds its networks with this same file, so it must import nothing of Pair Miner's.
"""

import inspect
import json
import math
import pkgutil
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ExifTags, Image, ImageOps
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

# A JPEG is decoded at a half, a quarter or an eighth of its size, so long as that leaves this many pixels across.
LEAST_DECODED_SIDE = 384


def blank_backbone(config: Mapping[str, Any]) -> nn.Module:
    """The backbone that `config` describes, ready for its weights to be loaded."""
    source, name, arguments = config["source"], config["backbone"], config["arguments"]
    if source == "builtin":
        return builtin_backbone(config["channels"], max(config["width"], config["height"]), **arguments)
    if source == "function":
        return pkgutil.resolve_name(name)()
    if source == "timm":
        import timm

        model = timm.create_model(name, pretrained=False, **arguments)
        return PartFeatures(model, config["parts"]) if config["parts"] else model
    from transformers import AutoConfig, AutoModel

    model_config = AutoConfig.for_model(**arguments["config"])
    # An attention implementation can be the name of code on the hub, so a saved one is not used.
    options = arguments["options"] | {"trust_remote_code": False, "attn_implementation": None, "dtype": torch.float32}
    return PooledFeatures(AutoModel.from_config(model_config, **options))


def builtin_backbone(channels: int, side: int, filters: int) -> nn.Module:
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


class PooledFeatures(nn.Module):
    """One vector an image from a transformers model: its pooled output, or else its class token, or else the mean."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        any_size = "interpolate_pos_encoding" in inspect.signature(model.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if any_size else {}
        self._has_class_token = any(name.endswith("cls_token") for name, _ in model.named_parameters())

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        output = self.model(pixel_values=images, return_dict=True, **self._options)
        if (pooled := output.get("pooler_output")) is not None:
            return pooled
        hidden = output["last_hidden_state"]
        if hidden.ndim == 4:  # (k, features, height, width)
            return hidden.mean(dim=(2, 3))
        return hidden[:, 0] if self._has_class_token else hidden.mean(dim=1)


class PartFeatures(nn.Module):
    """A timm vision transformer's patches, averaged within each part of the subject, such as a head or a flank.

    Two images are then compared part by part, wherever the parts lie in them. The buffers are fitted to the data.
    """

    SHARPNESS, FOREGROUND_SHARPNESS = 10, 4
    PRIOR_SHARE = 1 / 128  # a part that covers less of the image than this counts as mostly usual

    def __init__(self, model: Any, parts: int) -> None:
        super().__init__()
        self.model, depth, width = model, len(model.blocks), model.embed_dim
        self.layers = sorted({max(0, depth * sixths // 6 - 1) for sixths in (3, 4, 5, 6)})
        stacked = len(self.layers) * width
        self.patch_mean, self.foreground = nn.Buffer(torch.zeros(width)), nn.Buffer(torch.zeros(width))
        self.parts = nn.Buffer(torch.zeros(parts, width))
        self.part_means = nn.Buffer(torch.zeros(parts, stacked))
        self.projection = nn.Buffer(torch.eye(stacked, min(stacked, 256)))
        self.whole_weight = nn.Buffer(torch.ones(()))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches, class_tokens = self.tokens(images)
        with torch.autocast(images.device.type, enabled=False) if _autocasts(images.device) else nullcontext():
            parts = self.describe_parts(*self.pool(patches))
            return torch.cat([parts, self.whole_weight * self.describe_whole(patches, class_tokens)], dim=1)

    def tokens(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The patches, (k, patches, layers, width), and the class tokens, (k, layers, width)."""
        options = {"return_prefix_tokens": True, "output_fmt": "NLC", "intermediates_only": True}
        outputs = self.model.forward_intermediates(images, self.layers, **options)
        patches = torch.stack([patches for patches, _ in outputs], dim=2).float()
        class_tokens = torch.stack([prefix[:, 0] for _, prefix in outputs], dim=1).float()
        return functional.layer_norm(patches, patches.shape[-1:]), functional.layer_norm(
            class_tokens, patches.shape[-1:]
        )

    def directions(self, patches: torch.Tensor) -> torch.Tensor:
        """What each patch shows, as a unit vector."""
        return functional.normalize(patches[:, :, -1] - self.patch_mean, dim=2)

    def pool(self, patches: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each part's share of the image, (k, parts, 1), and its patches' sum over the image's area."""
        directions = self.directions(patches)
        on_subject = (self.FOREGROUND_SHARPNESS * directions @ self.foreground).sigmoid()
        weights = (self.SHARPNESS * directions @ self.parts.T).softmax(dim=2) * on_subject[..., None] / patches.shape[1]
        return weights.sum(dim=1)[..., None], weights.mT @ patches.flatten(2)

    def deviations(self, shares: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
        return (sums - shares * self.part_means) / (shares + self.PRIOR_SHARE)

    def describe_parts(self, shares: torch.Tensor, sums: torch.Tensor) -> torch.Tensor:
        parts = self.deviations(shares, sums) @ self.projection
        # The root keeps one odd part, such as a hidden one, from outweighing the rest.
        return (parts / (parts.square().sum(dim=2, keepdim=True) + 1e-8) ** 0.25).flatten(1)

    def describe_whole(self, patches: torch.Tensor, class_tokens: torch.Tensor) -> torch.Tensor:
        return functional.normalize(torch.cat([patches.mean(dim=1), class_tokens], dim=1), dim=2).flatten(1)


def _autocasts(device: torch.device) -> bool:
    return torch.amp.is_autocast_available(device.type) and torch.is_autocast_enabled(device.type)


def mean_features(backbone: nn.Module, images: torch.Tensor, turns: int) -> torch.Tensor:
    """Over that many quarter turns of the images."""
    each = [backbone(images.rot90(turn, (2, 3)).contiguous() if turn else images) for turn in range(turns)]
    return torch.stack(each).flatten(2).float().mean(dim=0)


def neck(features: int, dimensions: int) -> nn.Sequential:
    # Centring the embeddings spreads them over the sphere, which makes collapse hard.
    return nn.Sequential(nn.Linear(features, dimensions, bias=False), nn.BatchNorm1d(dimensions))


class Embedder(nn.Module):
    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        super().__init__()
        self.config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        weights = load_file(folder / "model.safetensors")
        self.mean, self.std = nn.Buffer(weights["mean"]), nn.Buffer(weights["std"])
        self.backbone = blank_backbone(self.config)
        self.neck = neck(weights["neck.0.weight"].shape[1], self.config["dimensions"])
        self.load_state_dict(weights)
        self.eval()

    def preprocess(self, image: Image.Image) -> torch.Tensor:
        """(channels, height, width) in [0, 1]."""
        size = self.config["width"], self.config["height"]
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        width, height = image.size[::-1] if on_its_side else image.size
        needed = max(size[0] / width, size[1] / height, LEAST_DECODED_SIDE / max(image.size))
        if needed <= 0.5:  # This does nothing to other formats, or to an image that has been cropped.
            image.draft(None, (math.ceil(image.width * needed), math.ceil(image.height * needed)))
        upright = ImageOps.exif_transpose(image).convert("RGB")
        small = upright.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)
        pixels = np.atleast_3d(np.array(small.convert("L" if self.config["channels"] == 1 else "RGB")))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = mean_features(self.backbone, ((images - self.mean) / self.std).contiguous(), self.config["turns"])
        return functional.normalize(self.neck(features))


if __name__ == "__main__":
    model = Embedder()
    with torch.no_grad():
        np.save(sys.argv[1], torch.cat([model(model.preprocess(Image.open(file))[None]) for file in sys.argv[2:]]))
