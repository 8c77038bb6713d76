"""What the pages call each setting, so that their messages can name fields where the commands name flags."""

import re
from dataclasses import fields

from miner.runs.settings import Settings

LABELS = {
    "data": "Folder or label file",
    "embeddings": "Embeddings file",
    "mode": "Pairs",
    "dimensions": "Embedding length",
    "refresh_every": "Epochs between refreshes",
    "images": "Image folder",
    "boxes": "File of boxes",
    "identity_prefix": "Identity is the file name's prefix",
    "size": "Input size",
    "minutes": "Time budget (minutes)",
    "freeze": "Frozen blocks",
    "turns": "Quarter turns",
    "val": "Validation data",
    "val_fraction": "Share held out",
    "init": "Start from run",
    "lr": "Learning rate",
    "solver_budget": "Solver budget (s)",
    "disk_budget_mb": "Disk budget (MB)",
}
# Where a flag's own help would not be understood on a page.
_HELP = {
    "data": "A folder with a subfolder for each individual, or a label file of images and their identities.",
    "embeddings": "A .npy file with a row for each row of the label file, or a .npz with embeddings and paths.",
    "mode": "Whether each image trains against a similar-looking other individual, found by mining, or a random one.",
    "hardness": "How similar the mined pairs are: 0 is random, and 1 the hardest that there are.",
    "backbone": "The network. Choose one, or type the name of a timm or Hugging Face model, or of its folder.",
    "init": "Start from another run's trained network, in place of a backbone.",
    "val": "A folder or label file to score each epoch on. Without it, some identities are held out.",
}
_SETTINGS = {setting.name: setting for setting in fields(Settings)}
# A flag that stands as a word, or the setting that opens a message such as "lr must be ...".
_SETTING = re.compile(r"(?<![^\s(`])--([a-z][a-z-]*[a-z])(?![\w/-]|\.\w)|^([a-z_]+)(?= must )")


def field_label(setting: str) -> str:
    return LABELS.get(setting, setting.replace("_", " ").capitalize())


def field_help(setting: str) -> str:
    words = _HELP.get(setting) or _SETTINGS[setting].metadata["help"] + "."
    return with_field_names(words[0].upper() + words[1:])


def with_field_names(message: str) -> str:
    def label(found: re.Match[str]) -> str:
        setting = (found[1] or found[2]).replace("-", "_")
        return f"“{field_label(setting)}”" if setting in _SETTINGS or setting in LABELS else found[0]

    return _SETTING.sub(label, message)
