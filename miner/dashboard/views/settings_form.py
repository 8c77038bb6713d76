"""A field for each setting of a run. The tab remembers them, and an empty one leaves the choice to the miner."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from miner.dashboard.queries.new_run import devices, label_columns, runs_with_weights
from miner.dashboard.ui import url
from miner.dashboard.ui.callbacks import change_page, tab_state
from miner.dashboard.ui.fields import field_help, field_label
from miner.dashboard.views.folder_picker import browse_button, show_picker
from miner.data.options import DEMO, DataOptions
from miner.data.words import TEXT_ENDINGS, WORKBOOK_ENDINGS
from miner.runs.settings import BUILTIN_BACKBONE, Settings

_SETTINGS = {setting.name: setting for setting in fields(Settings)}
_TABLES = (*TEXT_ENDINGS, *WORKBOOK_ENDINGS)
# The files that each field for a path takes, and whether it takes a folder.
_PATHS = {
    "data": (_TABLES, True),
    "val": (_TABLES, True),
    "images": ((), True),
    "boxes": (_TABLES, False),
    "embeddings": ((".npy", ".npz"), False),
}
DATA_OPTIONS = [option.name for option in fields(DataOptions)]
MAIN_SETTINGS = ["epochs", "minutes", "mode", "hardness", "recipe", "backbone", "init", "size", "val_fraction", "val"]
OTHER_SETTINGS = ["device"] + [
    name for name in _SETTINGS if name not in ("data", "device", *DATA_OPTIONS, *MAIN_SETTINGS)
]
_COLUMN_CHOICES = [name for name in DATA_OPTIONS if name.endswith("_column")]
_COLUMNS_OR_PATTERNS = ("view", "encounter")
_WORDS = {
    "view": {"left|right": "left|right, in the file names"},
    "split_column": {"none": "Use no column"},
    "mode": {"lap": "Mined (linear assignment)", "random": "Random"},
    "backbone": {
        "vit_small_patch14_dinov2.lvd142m": "DINOv2 small: the default for many photos",
        "vit_base_patch14_dinov2.lvd142m": "DINOv2 base: the default for few photos, or a GPU",
        BUILTIN_BACKBONE: "builtin: small, no download",
        "resnet18.a1_in1k": "resnet18.a1_in1k: photos, quick",
        "resnet50.a1_in1k": "resnet50.a1_in1k: photos, for a GPU",
    },
}
_PER_ROW = 4


def fill_form(settings: Settings, name: str = "") -> None:
    """Call it before the fields are drawn."""
    for setting, value in vars(settings).items():
        set_field(setting, float(value) if value is not None and _kind(setting) is float else value)
    set_field("name", name)


def set_field(name: str, value: object) -> None:
    change_page(partial(_replace_field, name, value))


def typed_text(name: str) -> str:
    """Without the quotes that a copied path may come in."""
    return str(tab_state().get(_key(name)) or "").strip().strip("\"'")


def typed_settings(names: Sequence[str] = tuple(_SETTINGS)) -> Settings:
    """What the fields on the screen hold now."""
    values: dict[str, Any] = {}
    for name in _applying(names):
        value = typed_text(name) or None if _kind(name) is str else tab_state().get(_key(name))
        values |= {} if value is None else {name: value}
    return Settings(**values).anchored(Path.cwd())


def text_field(name: str, label: str, **options: Any) -> None:
    st.text_input(label, key=_key(name), persist_state="session", **options)


def path_field(name: str, placeholder: str = "optional") -> None:
    text_field(name, field_label(name), placeholder=placeholder, help=field_help(name))
    browse_button(name, field_label(name), partial(typed_text, name))


def show_fields(names: Sequence[str], *, find_devices: bool = False) -> None:
    """Paths take a row each. Finding the devices takes seconds, so it waits until their field can be seen."""
    shown = _applying(names)
    for place, name in enumerate(name for name in shown if name not in _PATHS):
        if place % _PER_ROW == 0:
            columns = st.columns(_PER_ROW, vertical_alignment="bottom")
        with columns[place % _PER_ROW]:
            _field(name, find_devices)
    for name in (name for name in shown if name in _PATHS):
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            path_field(name)


def show_open_picker() -> None:
    if (name := url.text("browse")) in _PATHS:
        endings, folders = _PATHS[name]
        show_picker(field_label(name), partial(set_field, name), endings, folders=folders)


def _field(name: str, find_devices: bool) -> None:
    label, kind, key = field_label(name), _kind(name), _key(name)
    value = st.session_state.setdefault(key, _SETTINGS[name].default)
    common: dict[str, Any] = {"key": key, "help": field_help(name), "persist_state": "session"}
    hint = "none" if name in ("init", *_COLUMNS_OR_PATTERNS) else "automatic"
    if kind is bool:
        st.checkbox(label, **common)
    elif (choices := _choices(name, find_devices)) is not None:
        # A value from an earlier run or file stays on show, and is refused by name rather than dropped.
        options = list(dict.fromkeys([*choices, *([] if value is None else [value])]))
        st.selectbox(
            label,
            options,
            index=None if _SETTINGS[name].default is None else 0,
            format_func=lambda option: choices.get(option, str(option)),
            placeholder=hint,
            accept_new_options=name in ("backbone", *_COLUMNS_OR_PATTERNS),
            **common,
        )
    elif kind is str:
        st.text_input(label, placeholder=hint, **common)
    else:
        # No limits here: a box would keep its last value in place of one beyond them, and Settings refuses it.
        common |= {"step": 1} if kind is int else {"step": 0.05, "format": "%g"}
        default = _SETTINGS[name].default
        st.number_input(label, value=None, placeholder=hint if default is None else f"{default:g}", **common)


def _choices(name: str, find_devices: bool) -> dict[Any, str] | None:
    """Each value that the field offers, and its words."""
    if name in _COLUMN_CHOICES or name in _COLUMNS_OR_PATTERNS:
        return {column: column for column in _columns() or [] if column} | _WORDS.get(name, {})
    if name == "init":
        return {folder: Path(folder).name for folder in runs_with_weights()}
    if name == "device":
        found = devices() if find_devices else {}
        return {"auto": "auto"} | {device: f"{device} ({kind})" for device, kind in found.items()}
    listed = {option: str(option) for option in _SETTINGS[name].metadata.get("choices", ())}
    return listed | _WORDS.get(name, {}) or None


def _applying(names: Sequence[str]) -> list[str]:
    """A field that has no bearing is neither shown nor read."""
    idle = set() if _columns() is not None else {"images", *_COLUMN_CHOICES}
    idle |= {"backbone"} if typed_text("init") else set()
    idle |= {"val_fraction"} if typed_text("val") else set()
    return [name for name in names if name not in idle]


def _columns() -> list[str] | None:
    return label_columns(typed_text("data") or DEMO)


def _kind(name: str) -> type:
    annotation: Any = _SETTINGS[name].type
    return (get_args(annotation) or (annotation,))[0]


def _replace_field(name: str, value: object) -> None:
    """By one with a new key, as a request that is on its way would put the old value back."""
    st.session_state.setdefault("field-versions", Counter())[name] += 1
    st.session_state[_key(name)] = value


def _key(name: str) -> str:
    return f"setting-{name}-{tab_state().get('field-versions', Counter())[name]}"
