"""A training run's settings: each is a `train` flag and a key of the run's settings.toml."""

import math
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, get_args

import tomli_w

from miner.data.options import DEMO, DataOptions
from miner.errors import InputError
from miner.outputs import replacing

BUILTIN_BACKBONE = "builtin"
DEFAULT_REFRESH_EVERY = 3
DEFAULT_DISK_BUDGET_MB = 900.0


def _setting(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"help": description, **rules})


@dataclass(frozen=True)
class Settings(DataOptions):
    """None means that the miner chooses, from the recipe, the data and the device."""

    data: str = _setting(DEMO, "demo, an image folder or a label file")
    val: str | None = _setting(None, "validation data, instead of holding identities out")
    val_fraction: float = _setting(0.1, "share of identities held out; 0 trains on everything", within=(0, 0.9))
    epochs: int | None = _setting(None, "epochs to train (default: suits the data's size)", within=(0, 100_000))
    recipe: str = _setting("default", "loss, batches and mining defaults", choices=("default", "classic", "piotte"))
    mode: str = _setting("lap", "how different pairs are chosen", choices=("lap", "random"))
    hardness: float | None = _setting(None, "0 is random and 1 the hardest assignment", within=(0, 1))
    solver: str | None = _setting(None, "the assignment solver", choices=("auto", "lapjv", "auction"))
    solver_budget: float = _setting(600.0, "seconds before a solve gives way to random pairs", within=(1e-6, 1e9))
    refresh_every: int | None = _setting(None, "epochs before costs count as stale", within=(1, 100_000))
    backbone: str | None = _setting(None, "builtin, a timm model's name, or a folder that holds one")
    init: str | None = _setting(None, "a run whose weights to start from")
    size: str | None = _setting(None, "the network's input in pixels, as PX or WxH")
    batch_size: int | None = _setting(None, "images in a batch", within=(8, 65_536))
    lr: float | None = _setting(None, "peak learning rate", within=(1e-9, 1e3))
    rotation: float = _setting(12.0, "augmentation: degrees of rotation either way", within=(0, 180))
    zoom: float = _setting(0.15, "augmentation: share of zoom, stretch and shear either way", within=(0, 0.9))
    shift: float = _setting(0.06, "augmentation: share of the image to shift by", within=(0, 0.5))
    colour: float | None = _setting(None, "augmentation: change of brightness, contrast and saturation", within=(0, 1))
    orientations: int | None = _setting(
        None, "augmentation: ways to show a whole batch: 1 as it is, 2 mirrored too, 8 turned too", choices=(1, 2, 8)
    )
    flips: bool = _setting(False, "augmentation: mirror single images, so that a mirror image counts as a match")
    seed: int = _setting(0, "seed of the split, the weights and the pairs", within=(0, 2**32 - 1))
    device: str = _setting("auto", "auto, cpu, mps, cuda or cuda:N")
    disk_budget_mb: float = _setting(
        DEFAULT_DISK_BUDGET_MB, "old snapshots are thinned to keep the run under this", within=(0, math.inf)
    )

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            kinds = get_args(setting.type) or (setting.type,)
            if type(value) not in kinds and not (type(value) is int and float in kinds):
                expected = {str: "text", int: "a whole number", float: "a number", bool: "true or false"}[kinds[0]]
                raise InputError(f"{setting.name} must be {expected}, not {value!r}.")
            if value is None:
                continue
            if (choices := setting.metadata.get("choices")) and value not in choices:
                raise InputError(f"{setting.name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
            if (within := setting.metadata.get("within")) and not within[0] <= value <= within[1]:
                raise InputError(f"{setting.name} must be from {within[0]:g} to {within[1]:g}, not {value!r}.")
        if self.size is not None:
            parse_size(self.size)

    def anchored(self, folder: Path) -> "Settings":
        """With relative paths taken from `folder`, so that they hold in any working directory."""
        paths = {name: getattr(self, name) for name in ("data", "val", "images", "boxes", "init")}
        if self.backbone != BUILTIN_BACKBONE and self.backbone and (folder / self.backbone).is_dir():
            paths["backbone"] = self.backbone
        absolute: dict[str, Any] = {
            name: str((folder / Path(path).expanduser()).absolute())
            for name, path in paths.items()
            if path not in (None, DEMO)
        }
        return replace(self, **absolute)


def parse_size(size: str) -> tuple[int, int]:
    """Width and height."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[xX×]\s*(\d+)\s*)?", size)  # noqa: RUF001
    sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(16 <= side <= 2048 for side in sides):
        raise InputError(f"size must be PX or WxH, with sides from 16 to 2048, not {size!r}.")
    return sides


def read_settings(file: Path) -> Settings:
    """Relative paths in the file are taken from its own folder."""
    try:
        values = {key.replace("-", "_"): value for key, value in tomllib.loads(file.read_text("utf-8-sig")).items()}
        if unknown := values.keys() - {setting.name for setting in fields(Settings)}:
            raise InputError(f"there is no setting {', '.join(sorted(unknown))}.")
        if type(values.get("size")) is int:
            values["size"] = str(values["size"])
        return Settings(**values).anchored(file.parent)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from error


def write_settings(file: Path, settings: Settings) -> None:
    values = {name: value for name, value in vars(settings).items() if value is not None}
    with replacing(file) as draft:
        draft.write_text(tomli_w.dumps(values), encoding="utf-8")
