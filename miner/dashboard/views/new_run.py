"""Looking at a user's data, and starting a run on it."""

import re
from dataclasses import dataclass, fields
from itertools import count
from pathlib import Path
from typing import Any, get_args

import streamlit as st

from miner.dashboard.ui.markup import Html, tag
from miner.dashboard.ui.pictures import picture, typical_aspect
from miner.dashboard.ui.widgets import Stat
from miner.data.catalog import Catalog, load_catalog
from miner.data.images import UnreadableImage, thumbnail_bytes
from miner.data.inspection import Inspection, inspect_catalog
from miner.data.options import DataOptions
from miner.errors import InputError
from miner.mining.arrays import spread_evenly
from miner.runs.launch import start_detached
from miner.runs.run import Run, runs_folder
from miner.runs.settings import Settings

DATA_OPTIONS = [option.name for option in fields(DataOptions)]
MAIN_SETTINGS = ["epochs", "hardness", "mode", "recipe", "backbone", "size", "val_fraction", "device"]
OTHER_SETTINGS = [s.name for s in fields(Settings) if s.name not in ("data", *DATA_OPTIONS, *MAIN_SETTINGS)]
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
SAMPLES = 12
_COLUMNS = 4


@dataclass(frozen=True)
class Preview:
    inspection: Inspection
    samples: Html


def setting_inputs(names: list[str]) -> dict[str, Any]:
    """A widget for each setting, made from its own description. An empty one leaves the choice to the miner."""
    settings = {setting.name: setting for setting in fields(Settings)}
    values: dict[str, Any] = {}
    for place, name in enumerate(names):
        if place % _COLUMNS == 0:
            columns = st.columns(_COLUMNS, vertical_alignment="bottom")
        setting, column = settings[name], columns[place % _COLUMNS]
        kind = (get_args(setting.type) or (setting.type,))[0]
        default: Any = setting.default
        label = LABELS.get(name, name.replace("_", " ").capitalize())
        flag = "--" + name.replace("_", "-")  # as messages about the data call it
        common: dict[str, Any] = {"key": f"setting-{name}", "help": f"`{flag}`: {setting.metadata['help']}"}
        hint = "optional" if name in (*DATA_OPTIONS, "val", "init") else "automatic"
        if kind is bool:
            values[name] = column.checkbox(label, bool(default), **common)
        elif choices := setting.metadata.get("choices"):
            index = None if default is None else choices.index(default)
            values[name] = column.selectbox(label, choices, index, placeholder=hint, **common)
        elif kind is str:
            values[name] = column.text_input(label, str(default or ""), placeholder=hint, **common).strip() or default
        else:
            common |= {"step": 1} if kind is int else {"step": 0.05, "format": "%g"}
            values[name] = column.number_input(label, value=default, placeholder=hint, **common)
    return values


def preview(settings: Settings, *, read_images: bool) -> Preview:
    """Kept until a setting that bears on it changes, or the user asks to look again."""
    asked = [getattr(settings, name) for name in ("data", "val", "val_fraction", "seed", *DATA_OPTIONS)], read_images
    if st.session_state.get("previewed") != asked:
        bar = st.empty()

        def progress(task: str, done: int = 0, total: int = 0) -> None:
            bar.progress(done / total if total else 0, task)

        try:
            progress("Reading the data")
            catalog = load_catalog(settings.data, settings, progress=progress)
            inspection = inspect_catalog(
                catalog,
                read_images=read_images,
                val_fraction=0 if settings.val else settings.val_fraction,
                seed=settings.seed,
                progress=progress,
            )
            st.session_state.update(preview=Preview(inspection, _samples(catalog)), previewed=asked)
        finally:
            bar.empty()
    return st.session_state["preview"]


def forget_preview() -> None:
    st.session_state.pop("previewed", None)


def inspection_stats(inspection: Inspection, settings: Settings) -> list[Stat]:
    held_out = inspection.planned.get("val")
    scored = "known individuals" if held_out and held_out.shared_with_train else "unseen identities"
    return [
        Stat(
            "Images",
            f"{inspection.images:,}",
            "synthetic" if inspection.synthetic else f"{inspection.unknown:,} unknown",
        ),
        Stat("Identities", f"{inspection.identities:,}", f"{inspection.singletons:,} with one image"),
        Stat("Trainable", f"{inspection.trainable:,}", f"images of {inspection.trainable_identities:,} identities"),
        Stat("Validation", f"{held_out.images:,}", f"images of {held_out.identities:,} {scored}")
        if held_out
        else Stat("Validation", "Given" if settings.val else "None"),
        Stat("Skipped", f"{inspection.unreadable:,}", "missing or broken" if inspection.images_read else "missing"),
    ]


def free_name(data: str) -> str:
    """A name for a run on `data` that no run has."""
    path = Path(data)
    stem = re.sub(r"[^\w-]+", "-", path.parent.name if path.is_file() else path.name).strip("-") or "run"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not (runs_folder() / name).exists())


def start_run(name: str, settings: Settings) -> Run:
    if not re.fullmatch(r"\w([\w .-]{0,98}[\w-])?", name):
        raise InputError("A run's name is its folder's: use up to 100 letters, digits, spaces, dots and dashes.")
    return start_detached(runs_folder() / name, settings)


def _samples(catalog: Catalog) -> Html:
    crops, thumbnails = catalog.crops(), {}
    for row in spread_evenly(len(crops), SAMPLES):
        try:
            thumbnails[row] = thumbnail_bytes(*crops[row], catalog.box_margin)
        except UnreadableImage:
            continue  # a sample shows what a run would train on, and a run skips these
    cards = (
        tag(
            "figure",
            picture(thumbnail, catalog.table.path[row]),
            tag("figcaption", catalog.table.identity[row] or "unknown"),
        )
        for row, thumbnail in thumbnails.items()
    )
    return tag("div.pm-strip.pm-album", cards, style=f"--aspect: {typical_aspect(list(thumbnails.values())):.3f}")
