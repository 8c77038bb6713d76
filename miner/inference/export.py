"""A run's model as a folder that needs no Pair Miner."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save_file

from miner.errors import InputError
from miner.model.trained import Model
from miner.runs.settings import BUILTIN_BACKBONE, read_settings


def export(model: Model, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    network, shape = model.network.cpu().eval(), model.network.architecture
    config = asdict(shape) | {"box_margin": read_settings(model.run.settings_file).box_margin}
    if shape.backbone == BUILTIN_BACKBONE:
        config["layers"] = [_describe(layer) for layer in network.backbone.children()]
    (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
    save_file(
        {name: weights.contiguous() for name, weights in network.state_dict().items()}, folder / "model.safetensors"
    )
    shutil.copyfile(Path(__file__).with_name("exported_embed.py"), folder / "embed.py")


def _describe(layer: torch.nn.Module) -> list[object]:
    """The name of a `torch.nn` class, and the arguments that rebuild the layer."""
    needed = {
        "Conv2d": ("in_channels", "out_channels", "kernel_size", "padding", "bias"),
        "MaxPool2d": ("kernel_size", "ceil_mode"),
        "BatchNorm2d": ("num_features",),
    }
    name = type(layer).__name__
    return [name, {argument: getattr(layer, argument) or False for argument in needed.get(name, ())}]
