"""Embeds images with the Pair Miner model in this folder: python embed.py OUT.npy IMAGE...

Needs torch, safetensors, NumPy and Pillow, and timm unless the backbone is "builtin". Crop images to their boxes
first, with the margin in config.json. Two images are alike when their embeddings' dot product is near 1.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import load_file
from torch import nn


class Embedder(nn.Module):
    backbone: nn.Module

    def __init__(self, folder: Path = Path(__file__).parent) -> None:
        super().__init__()
        self.config = config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        weights = load_file(folder / "model.safetensors")
        self.mean, self.std = nn.Buffer(weights["mean"]), nn.Buffer(weights["std"])
        if config["backbone"] == "builtin":
            self.backbone = nn.Sequential(*(getattr(nn, name)(**arguments) for name, arguments in config["layers"]))
        else:
            import timm

            self.backbone = timm.create_model(config["backbone"], **config["arguments"])
        dimensions, features = weights["neck.0.weight"].shape
        self.neck = nn.Sequential(nn.Linear(features, dimensions, bias=False), nn.BatchNorm1d(dimensions))
        self.load_state_dict(weights)
        self.eval()

    def preprocess(self, image: Image.Image) -> torch.Tensor:
        """(channels, height, width) in [0, 1]."""
        upright = ImageOps.exif_transpose(image).convert("RGB")
        small = upright.resize((self.config["width"], self.config["height"]), Image.Resampling.BILINEAR, reducing_gap=3)
        pixels = np.atleast_3d(np.array(small.convert("L" if self.config["channels"] == 1 else "RGB")))
        return torch.from_numpy(pixels).permute(2, 0, 1) / 255

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return nn.functional.normalize(self.neck(self.backbone((images - self.mean) / self.std)))


if __name__ == "__main__":
    model = Embedder()
    with torch.no_grad():
        np.save(sys.argv[1], torch.cat([model(model.preprocess(Image.open(file))[None]) for file in sys.argv[2:]]))
