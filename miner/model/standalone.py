"""Embeds images with the Pair Miner model in this folder: python embed.py OUT.npy IMAGE...

Needs torch, safetensors, NumPy and Pillow, and whatever "source" in config.json names: timm, transformers, or the
module of your own function. Crop images to their boxes first, with the margin in config.json. Two images are alike
when their embeddings' dot product is near 1.

Pair Miner rebuilds its networks with this same file, so it must import nothing of Pair Miner's.
"""

import inspect
import json
import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn


def blank_backbone(config: Mapping[str, Any]) -> nn.Module:
    """The backbone that `config` describes, ready for its weights to be loaded."""
    source, name, arguments = config["source"], config["backbone"], config["arguments"]
    if source == "builtin":
        return builtin_backbone(config["channels"], max(config["width"], config["height"]), **arguments)
    if source == "function":
        return pkgutil.resolve_name(name)()
    if source == "timm":
        import timm

        return timm.create_model(name, pretrained=False, **arguments)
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
        upright = ImageOps.exif_transpose(image).convert("RGB")
        small = upright.resize((self.config["width"], self.config["height"]), Image.Resampling.BILINEAR, reducing_gap=3)
        pixels = np.atleast_3d(np.array(small.convert("L" if self.config["channels"] == 1 else "RGB")))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        features = self.backbone(((images - self.mean) / self.std).contiguous())
        return nn.functional.normalize(self.neck(features.flatten(1)))


if __name__ == "__main__":
    model = Embedder()
    with torch.no_grad():
        np.save(sys.argv[1], torch.cat([model(model.preprocess(Image.open(file))[None]) for file in sys.argv[2:]]))
