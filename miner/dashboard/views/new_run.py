"""What New run found in a user's data, and the button that starts the run."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import streamlit as st

from miner.dashboard.queries.new_run import (
    Preview,
    can_be_replaced,
    check_network,
    free_name,
    holds_corrected_labels,
    name_for,
    preview_data,
    start_audit,
    start_run,
)
from miner.dashboard.queries.selection import read_selection
from miner.dashboard.shell import actions
from miner.dashboard.ui import url
from miner.dashboard.ui.fields import field_label, with_field_names
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.pictures import picture, typical_aspect
from miner.dashboard.ui.widgets import Stat, caption, finding, notice, stats
from miner.dashboard.views.settings_form import (
    DATA_OPTIONS,
    fill_form,
    set_field,
    text_field,
    typed_settings,
    typed_text,
)
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.runs.run import Run, RunError
from miner.runs.settings import Settings, read_settings
from miner.training.limits import check_image_limit

_DATA_SETTINGS = ("data", "val", "val_fraction", "seed", *DATA_OPTIONS)
TASKS = {"train": "Train a model", "audit": "Audit my own embeddings"}


@dataclass
class Checks:
    """One tab's last checks. Each is kept until a setting that bears on it changes, or the user asks again."""

    data_asked: object = None
    data: Preview | InputError | None = None
    network_asked: object = None
    network: InputError | None = None
    retried: str = ""  # the uid of the run whose settings were put in the form

    def preview(self, settings: Settings, *, read_images: bool) -> Preview:
        asked = [getattr(settings, name) for name in _DATA_SETTINGS], read_images
        if asked != self.data_asked:
            self.data, self.data_asked = _preview_or_refusal(settings, read_images), asked
        if isinstance(self.data, InputError):
            raise self.data
        assert self.data
        return self.data

    def check_limit(self, settings: Settings) -> None:
        if isinstance(self.data, Preview):
            check_image_limit(settings, self.data.trainable)

    def check_network(self, settings: Settings) -> None:
        asked = _network_of(settings)
        if asked != self.network_asked:
            try:
                with st.spinner("Trying the network. A pretrained backbone is downloaded the first time."):
                    check_network(settings)
                    self.network, self.network_asked = None, asked
            except InputError as refusal:
                self.network, self.network_asked = refusal, asked
        if self.network:
            raise self.network

    def leave_unchecked(self, settings: Settings) -> None:
        """Until the user changes it or starts. A link alone must not download a model or import its code."""
        self.network, self.network_asked = None, _network_of(settings)

    def forget(self) -> None:
        self.data_asked = self.network_asked = None


def tab_checks() -> Checks:
    return st.session_state.setdefault("new-run-checks", Checks())


def take_up_retry(checks: Checks) -> None:
    """Fill the form, once, from the failed run that the address names."""
    if not (name := url.text("retry")):
        checks.retried = ""
        return
    selection = read_selection(name)
    if not (view := selection.view) or view.status.own_loop:
        raise RunError(selection.problem[1] or f"{name} was not trained here, so it has no training settings.")
    replaceable = can_be_replaced(name)
    if checks.retried != view.status.uid:
        settings = read_settings(view.run.settings_file, automatic=False)
        fill_form(settings, name if replaceable else free_name(name))
        checks.leave_unchecked(settings)
        checks.retried = view.status.uid
    outcome = "Starting under the same name replaces it." if replaceable else "It is kept."
    failure = f"It failed: {with_field_names(view.status.error)} " if view.status.error else ""
    notice("advice", f"These are the settings of {name}.", failure, outcome)


def note_corrected_labels() -> None:
    if holds_corrected_labels(typed_text("data")):
        words = "Review wrote your verdicts into this new label file, and filled in the reviewed run's settings."
        notice("info", "Corrected labels.", words)


def summary(preview: Preview) -> None:
    if preview.problem:
        notice("error", "No run can start.", with_field_names(preview.problem))
        return
    held_out = preview.validation or preview.data.planned.get("val")
    scored = f"and be scored on {count_of(held_out.images, 'other image')}" if held_out else "with no validation score"
    trained = f"{count_of(preview.trainable, 'image')} of {count_of(preview.trainable_identities, 'identity')}"
    finding(f"A run would train on {trained}, {scored}.")


def show_preview(preview: Preview) -> None:
    stats(*_tiles(preview))
    if preview.samples:
        caption("A sample of the images, cropped as the network will get them.")
        cards = (
            tag("figure", picture(sample.thumbnail, sample.path), tag("figcaption", sample.identity or "unknown"))
            for sample in preview.samples
        )
        aspect = typical_aspect([sample.thumbnail for sample in preview.samples])
        st.html(tag("div.pm-strip.pm-samples", cards, style=f"--aspect: {aspect:.3f}"))
    for file in preview.data.columns:
        roles = (f"{role} from “{', '.join(headings)}”" for role, headings in file.roles.items())
        caption(
            f"Columns of {Path(file.file).name}: {', '.join(roles)}.",
            f" Not used: {some_of(file.unused, 8)}." * bool(file.unused),
        )
    for note in preview.data.notes:
        if note != preview.problem:
            notice("info", "", with_field_names(note))
    with st.expander("The full inspection"):
        st.html(tag("pre.pm-log", with_field_names(preview.data.to_text())))


def start_training_row() -> None:
    retried = url.text("retry")

    def start(name: str) -> Run:
        return start_run(name, typed_settings(), retried=retried)

    _start_row("Start training", start, "app.py")


def start_audit_row() -> None:
    def start(name: str) -> Run:
        return start_audit(name, typed_settings(["data", *DATA_OPTIONS]), _required("embeddings"))

    _start_row("Start audit", start, "pages/50_Review.py")


def _start_row(label: str, start: Callable[[str], Run], next_page: str) -> None:
    def press() -> None:
        data = _required("data")
        run = start(typed_text("name") or name_for(data))
        set_field("name", "")
        actions.switch_page(next_page, run.name)

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        text_field("name", "Run name", placeholder=name_for(typed_text("data")), width=300)
        actions.button(label, "start-run", press, type="primary", icon=":material/play_arrow:")


def _required(name: str) -> str:
    if not (text := typed_text(name)):
        raise InputError(f"Fill in “{field_label(name)}” first.")
    return text


def _network_of(settings: Settings) -> list[str | None]:
    return [None if settings.init else settings.backbone, settings.init, settings.size, settings.device]


def _preview_or_refusal(settings: Settings, read_images: bool) -> Preview | InputError:
    bar = st.empty()

    def progress(task: str, done: int = 0, total: int = 0) -> None:
        bar.progress(done / total if total else 0, task)

    try:
        progress("Reading the data")
        return preview_data(settings, read_images=read_images, progress=progress)
    except InputError as refusal:
        return refusal
    finally:
        bar.empty()


def _tiles(preview: Preview) -> list[Stat]:
    data, part = preview.data, preview.data.planned.get("val")
    held_out = preview.validation or part
    whose = "" if preview.validation or not part else " also in training" if part.shared_with_train else " held out"
    return [
        Stat(
            "Images",
            f"{data.images:,}",
            "synthetic" if data.synthetic else f"{data.unknown:,} with no identity",
            "All the images that were found, in every split.",
        ),
        Stat(
            "Identities",
            f"{data.identities:,}",
            f"{data.singletons:,} with one image",
            "The distinct individuals. One with a single image has no match, so it cannot be trained on.",
        ),
        Stat(
            "With a match",
            f"{data.trainable:,}",
            f"images of {count_of(data.trainable_identities, 'identity')}",
            "Images with another of the same individual, in every split. Only these can make matching pairs.",
        ),
        Stat(
            "Validation",
            f"{held_out.images:,}" if held_out else "None",
            f"images of {count_of(held_out.identities, 'identity')}{whose}" if held_out else "",
            "Images that are kept out of training, to score each epoch on.",
        ),
        Stat(
            "Skipped",
            f"{data.unreadable:,}",
            "missing or broken" if data.images_read else "missing",
            "Images that a run would leave out. The full inspection lists them.",
        ),
    ]
