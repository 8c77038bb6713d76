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
from miner.names import LOSSES, MODES, SOLVERS, RecipeName
from miner.outputs import replacing
from miner.runs.migrations import automatic_in_format_1

BUILTIN_BACKBONE = "builtin"
DEFAULT_REFRESH_EVERY = 3
DEFAULT_DISK_BUDGET_MB = 900.0
_AUTOMATIC = "automatic"
_PATHS = ("data", "val", "images", "boxes", "init")


def _setting(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"help": description, **rules})


@dataclass(frozen=True)
class Settings(DataOptions):
    """None means that the miner chooses, from the recipe, the data and the device."""

    data: str = _setting(DEMO, "demo, an image folder or a label file")
    val: str | None = _setting(None, "validation data, instead of holding identities out")
    val_fraction: float = _setting(0.1, "share of identities held out; 0 trains on everything", within=(0, 0.9))
    epochs: int | None = _setting(None, "epochs to train (default: suits the data's size)", within=(0, 100_000))
    minutes: float | None = _setting(None, "a time budget, in place of epochs", within=(0.01, 1e6))
    recipe: str = _setting("default", "loss, batches and mining defaults", choices=tuple(map(str, RecipeName)))
    loss: str | None = _setting(None, "in place of the recipe's loss", choices=LOSSES)
    mode: str = _setting("lap", "how different pairs are chosen", choices=MODES)
    hardness: float | None = _setting(None, "0 is random and 1 the hardest assignment", within=(0, 1))
    solver: str | None = _setting(None, "the assignment solver", choices=SOLVERS)
    solver_budget: float = _setting(600.0, "seconds before a solve gives way to random pairs", within=(1e-6, 1e9))
    refresh_every: int | None = _setting(None, "epochs before costs count as stale", within=(1, 100_000))
    backbone: str | None = _setting(
        None, "builtin, a timm or Hugging Face model's name or folder, or package.module:function"
    )
    dimensions: int | None = _setting(None, "length of an embedding", within=(2, 8192))
    init: str | None = _setting(None, "a run whose weights to start from")
    size: str | None = _setting(None, "the network's input in pixels, as PX or WxH")
    turns: int | None = _setting(
        None, "4 averages the features over quarter turns, for subjects with no right way up", choices=(1, 4)
    )
    freeze: str | None = _setting(
        None, "how many of a pretrained backbone's first blocks never train: all, none or a number"
    )
    head_epochs: int | None = _setting(None, "epochs before any of the backbone trains", within=(0, 100_000))
    preview_size: str | None = _setting(None, "a smaller input for the first pairs on the pages, as PX or WxH, or none")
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
    tensorboard: bool = _setting(False, "also write the scalars and the hardest pairs for TensorBoard")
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
                raise InputError(f"{setting.name} must be from {within[0]:.10g} to {within[1]:.10g}, not {value!r}.")
        if self.size is not None:
            parse_size(self.size)
        if self.has_preview:
            parse_size(str(self.preview_size), "preview_size")
        if self.freeze is not None and not re.fullmatch(r"all|none|[0-9]{1,4}", self.freeze):
            raise InputError(f"freeze must be all, none or a number of blocks, not {self.freeze!r}.")

    @property
    def has_preview(self) -> bool:
        return self.preview_size not in (None, "none")

    @property
    def in_stages(self) -> bool:
        """Whether the head starts from the whitening, and trains before the backbone. It holds once a run has begun."""
        return self.freeze is not None

    def anchored(self, folder: Path) -> Settings:
        """With relative paths taken from `folder`, so that they hold in any working directory."""
        paths = {name: getattr(self, name) for name in _PATHS}
        if self.backbone != BUILTIN_BACKBONE and self.backbone and (folder / self.backbone).is_dir():
            paths["backbone"] = self.backbone
        absolute: dict[str, Any] = {
            name: str((folder / Path(path).expanduser()).absolute())
            for name, path in paths.items()
            if path and path != DEMO
        }
        return replace(self, **absolute)


_NAMES = {setting.name for setting in fields(Settings)}
_CHOOSABLE = {setting.name for setting in fields(Settings) if setting.default is None}
_CHOOSABLE -= {*_PATHS, *(option.name for option in fields(DataOptions))} - {"box_format"}


def parse_size(size: str, name: str = "size") -> tuple[int, int]:
    """Width and height."""
    match = re.fullmatch(r"\s*(\d+)\s*(?:[xX×]\s*(\d+)\s*)?", size)  # noqa: RUF001
    sides = (int(match[1]), int(match[2] or match[1])) if match else (0, 0)
    if not all(16 <= side <= 2048 for side in sides):
        raise InputError(f"{name} must be PX or WxH, with sides from 16 to 2048, not {size!r}.")
    return sides


def read_settings(file: Path, *, automatic: bool = True) -> Settings:
    """A run's settings in force or, without `automatic`, only those that the user gave."""
    typed, chosen = _read_tables(file)
    return _settings_from(file, chosen | typed if automatic else typed)


def read_config(file: Path, flags: dict[str, Any]) -> Settings:
    """A new run's settings: those typed in the file, under the flags. What a miner chose is chosen again."""
    typed, chosen = _read_tables(file)
    if "data" not in typed | flags:
        raise InputError(f'{file} names no data. Add a line such as data = "photos", or give DATA on the command line.')
    # The built-in network trains with Muon and the others with AdamW, whose rates differ about 80-fold.
    backbones = (chosen | typed).get("backbone"), flags.get("backbone")
    if all(backbones) and backbones.count(BUILTIN_BACKBONE) == 1 and "lr" in typed and "lr" not in flags:
        raise InputError(
            f"The lr of {typed['lr']} in {file} is for the backbone {backbones[0]}, and {backbones[1]} trains with "
            "another optimiser. Give --lr too, or remove that line to have the rate chosen."
        )
    if flags.keys() & {"epochs", "minutes"}:  # either takes the place of both
        typed = {name: value for name, value in typed.items() if name not in ("epochs", "minutes")}
    return replace(_settings_from(file, typed), **flags)


def write_settings(file: Path, typed: Settings, in_force: Settings | None = None) -> None:
    """What `in_force` adds to `typed` goes into the `[automatic]` table."""
    values = {name: value for name, value in vars(typed).items() if value is not None}
    chosen = {name: value for name, value in vars(in_force or typed).items() if value is not None}
    values[_AUTOMATIC] = {name: value for name, value in chosen.items() if name not in values}
    with replacing(file) as draft:
        draft.write_text(tomli_w.dumps(values), encoding="utf-8")


def _read_tables(file: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The typed values, and the automatic ones."""
    backslashes = "TOML reads a backslash in double quotes as an escape. Use single quotes, as in 'C:\\photos'."
    try:
        text = file.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text, which TOML must be. Save it as UTF-8.") from error
    try:
        typed = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = backslashes if re.search(r'=\s*"[^"\n]*\\', text) else ""
        raise InputError(f"{file}: {error}. {hint}".strip()) from error
    if _AUTOMATIC not in typed and file.with_name("run.sqlite").exists() and file.name == "settings.toml":
        typed[_AUTOMATIC] = {name: typed.pop(name) for name in automatic_in_format_1(typed)}
    chosen = typed.pop(_AUTOMATIC, {})
    if not isinstance(chosen, dict):
        raise InputError(f"{file}: {_AUTOMATIC} must be a table, headed [{_AUTOMATIC}].")
    typed, chosen = ({key.replace("-", "_"): value for key, value in table.items()} for table in (typed, chosen))
    for name, value in typed.items():
        if isinstance(value, str) and re.search(r"[\x00-\x1f]", value):  # "C:\temp" is valid TOML, and holds a tab
            raise InputError(f"{file}: {name} is read as {value!r}. {backslashes}")
    # A line added at the end of a run's file lands in its [automatic] table, but only the user sets these.
    typed |= {name: chosen.pop(name) for name in list(chosen) if name not in _CHOOSABLE}
    return typed, chosen


def _settings_from(file: Path, values: dict[str, Any]) -> Settings:
    """Relative paths in the file are taken from its own folder."""
    if unknown := values.keys() - _NAMES:
        raise InputError(f"{file}: there is no setting {', '.join(sorted(unknown))}.")
    numbers = (name for name in ("size", "preview_size", "freeze") if type(values.get(name)) is int)
    values = values | {name: str(values[name]) for name in numbers}
    try:
        return Settings(**values).anchored(file.parent)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
