"""A run's model as a folder that needs no Pair Miner."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.torch import save_file

from miner.errors import InputError
from miner.model.trained import Model
from miner.outputs import creating_folder
from miner.runs.settings import BUILTIN_BACKBONE, read_settings

FILES = ("config.json", "model.safetensors", "embed.py")


def export(model: Model, folder: Path, *, force: bool = False) -> None:
    """Replaces an earlier export. With `force` it writes into any folder, whose other files stay."""
    others = {entry.name for entry in folder.glob("*")} - {*FILES, "__pycache__"}
    is_earlier_export = not others and all((folder / name).is_file() for name in FILES)
    if not is_earlier_export and not force and any(folder.glob("*")):
        raise InputError(f"{folder} is not empty. Choose a new folder, or add --force to write among its files.")
    with creating_folder(folder, existing="replace" if is_earlier_export else "join" if force else "refuse") as draft:
        _write(model, draft)


def _write(model: Model, folder: Path) -> None:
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
