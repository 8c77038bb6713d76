"""A run's model as a folder that needs no Pair Miner."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

from safetensors.torch import save_file

from miner.errors import InputError
from miner.model import standalone
from miner.model.checkpoints import storable
from miner.model.trained import Model
from miner.outputs import creating_folder
from miner.runs.settings import read_settings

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
    network = model.network
    config = asdict(network.architecture) | {"box_margin": read_settings(model.run.settings_file).box_margin}
    (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
    save_file(storable(network.state_dict()), folder / "model.safetensors")
    shutil.copyfile(standalone.__file__, folder / "embed.py")
