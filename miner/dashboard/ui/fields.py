"""What the pages call each setting, so that their messages can name fields where the commands name flags."""

import re
from dataclasses import fields

from miner.runs.settings import Settings

LABELS = {
    "images": "Image folder",
    "boxes": "File of boxes",
    "identity_prefix": "Identity is the file name's prefix",
    "size": "Input size",
    "val": "Validation data",
    "val_fraction": "Share held out",
    "init": "Start from run",
    "lr": "Learning rate",
    "solver_budget": "Solver budget (s)",
    "disk_budget_mb": "Disk budget (MB)",
}
_SETTINGS = {setting.name for setting in fields(Settings)}
# A flag that stands as a word, or the setting that opens a message such as "lr must be ...".
_SETTING = re.compile(r"(?<![^\s(`])--([a-z][a-z-]*[a-z])(?![\w/-]|\.\w)|^([a-z_]+)(?= must )")


def field_label(setting: str) -> str:
    return LABELS.get(setting, setting.replace("_", " ").capitalize())


def with_field_names(message: str) -> str:
    def label(found: re.Match[str]) -> str:
        setting = (found[1] or found[2]).replace("-", "_")
        return f"“{field_label(setting)}”" if setting in _SETTINGS else found[0]

    return _SETTING.sub(label, message)
