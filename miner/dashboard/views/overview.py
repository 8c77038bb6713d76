"""The overview's summary, tiles, events and settings."""

import time

import streamlit as st

from miner.dashboard.queries.curves import SCORES, Curves
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.timing import images_a_second, stage_seconds
from miner.dashboard.shell.controls import HARDNESS_HELP, MODE_HELP
from miner.dashboard.shell.live import show_task
from miner.dashboard.shell.run_list import delete_button
from miner.dashboard.ui import wording
from miner.dashboard.ui.fields import with_field_names
from miner.dashboard.ui.markup import Content, tag
from miner.dashboard.ui.widgets import Stat, caption, heading, notice
from miner.dashboard.views.curves import INTERVAL_HELP, SCORE_HELP, precision_detail
from miner.data.words import count_of
from miner.runs.events import Event

RECENT_EPOCHS = 6
METHOD = {
    "Compare": "The model compares every image with every other. A low cost between two individuals is a hard pair.",
    "Assign": "A solver pairs each image with a look-alike, and uses each just once, so that none dominates.",
    "Train": "An epoch trains on those pairs and as many matching ones. Then new pairs are chosen.",
}
_COSTS_HELP = (
    "What the newest epoch's pairs were chosen on. A full pass embeds every image again with the model as it is. "
    "The training batches give embeddings at no extra cost, but up to an epoch old, and with any augmentation."
)


def welcome(view: RunView) -> None:
    """Fills the wait for a run's first pairs with its progress, and with what is about to happen."""
    demo = " This run trains on whale flukes drawn by code, so there is nothing to download." * view.status.synthetic
    with st.container(border=True, key="welcome"):
        heading("Getting ready")
        caption(f"The first pairs appear here as soon as they are mined.{demo}")
        show_task(view)
    st.html(tag("ol.pm-method", (tag("li", tag("strong", step), text) for step, text in METHOD.items())))
    with st.container(horizontal=True):
        st.page_link("pages/90_How_it_works.py", label="Step through an example", icon=":material/school:")
        st.page_link("pages/80_New_run.py", label="Train on your own images", icon=":material/add_circle:")


def summary(view: RunView, curves: Curves) -> str:
    """The run's state, and how good its model is."""
    status = view.status
    if status.audit:
        return "This run was made from embeddings. Review lists the labels that may be wrong."
    if not status.epochs_done:
        return "No epoch has finished yet." if status.active else f"The run {status.state} before an epoch finished."
    state = "Training" if status.state == "running" else status.state.capitalize()
    opening = f"{state}, with {count_of(status.epochs_done, 'epoch')} done."
    if "precision_at_1" in curves.scalars:
        untrained = curves.untrained.get("precision_at_1")
        before = "" if untrained is None else f", against {wording.percent(untrained)} before training"
        right = wording.percent(curves.values("precision_at_1").iloc[-1])
        return f"{opening} The closest match is the right individual for {right} of the validation images{before}."
    if "loss" in curves.scalars and len(loss := curves.values("loss")) > 1:
        return f"{opening} The loss went from {loss.iloc[0]:.3g} to {loss.iloc[-1]:.3g}. There is no validation score."
    return f"{opening} There is no validation score."


def show_warnings(view: RunView, events: list[Event]) -> None:
    """What the miner has warned of lately, such as pairs that fell back to random, and why a GPU is not used."""
    recent = (event.text for event in events if event.kind == "warning" and event.epoch >= view.status.epochs_mined - 1)
    for text in list(dict.fromkeys(recent))[-2:]:
        notice("advice", "Warning.", with_field_names(text))
    if view.status.active and view.status.device_note:
        notice("info", "", with_field_names(view.status.device_note))


def headline(view: RunView, curves: Curves) -> list[Stat]:
    tiles = []
    for name in (name for name in SCORES if name in curves.scalars):
        scores = curves.scalars[name].dropna()
        best = (
            f"best {scores.max():.3f}, epoch {scores.iloc[::-1].idxmax()}"  # the last of equals, as the checkpoint is
        )
        detail, meaning = best, SCORE_HELP[name]
        if name == "precision_at_1" and (interval := precision_detail(view)):
            detail, meaning = interval, f"{meaning} So far: {best}. {INTERVAL_HELP}"
        tiles.append(Stat(SCORES[name], f"{scores.iloc[-1]:.3f}", detail, meaning))
    if view.status.epochs_mined and not view.status.audit:
        tiles += [_mining_tile(view), _costs_tile(view), _time_tile(view)]
    return tiles


def device_and_speed(view: RunView) -> str:
    status, speed = view.status, images_a_second(view.finished_epochs.tail(RECENT_EPOCHS))
    facts = (
        status.device and f"Device: {status.device}.",
        speed and f"Speed: {speed:,.0f} images a second, with mining and validation counted.",
        status.device_memory_mb and f"GPU memory: at most {status.device_memory_mb:,.0f} MB.",
    )
    return " ".join(fact for fact in facts if isinstance(fact, str) and fact)


def _mining_tile(view: RunView) -> Stat:
    """What the newest epoch did, which is not always what the run is set to."""
    status, newest = view.status, view.epochs.iloc[-1]
    set_to = wording.mining(status.mode, status.hardness)
    if view.was_cut_short(status.epochs_mined):
        detail = "that epoch did not finish"
    elif set_to != wording.mining(newest["mode"], newest["hardness"]):
        detail = f"set to {set_to.lower()}"
    else:
        detail = f"hardness {newest['hardness']:g}, " * (newest["mode"] == "lap") + count_of(newest["pairs"], "image")
    mode = "Assignment" if newest["mode"] == "lap" else "Random"
    return Stat(f"Mining in epoch {newest.name:,}", mode, detail, f"{MODE_HELP} Hardness: {HARDNESS_HELP}")


def _costs_tile(view: RunView) -> Stat:
    newest = view.epochs.iloc[-1]
    if not newest["refresh"]:
        return Stat("Costs from", wording.MISSING, "no refresh yet", _COSTS_HELP)
    refresh = view.refreshes.loc[newest["refresh"]]
    if newest["source"] == "batches":
        return Stat("Costs from", "Training batches", f"before epoch {newest.name:,}", _COSTS_HELP)
    source = "Training batches" if refresh["source"] == "batches" else "A full pass"
    return Stat("Costs from", source, f"before epoch {refresh['first_epoch']:,}", _COSTS_HELP)


def _time_tile(view: RunView) -> Stat:
    status = view.status
    seconds = stage_seconds(view.finished_epochs.tail(RECENT_EPOCHS)).sum(axis=1).mean()
    left = ((status.epochs_planned or 0) - status.epochs_done) * seconds
    detail = f"about {wording.duration(left)} left" if status.state == "running" and left > 0 else ""
    meaning = f"The mean of the last {RECENT_EPOCHS} epochs, with mining and validation."
    return Stat("Epoch time", wording.duration(seconds), detail, meaning)


def event_rows(events: list[Event]) -> list[tuple[Content, ...]]:
    """Newest first."""
    return [
        (
            time.strftime("%b %d, %H:%M:%S", time.localtime(at)),
            str(epoch),
            tag("span.pm-event", with_field_names(text), data_kind=kind),
        )
        for at, epoch, kind, text in reversed(events)
    ]


def settings_and_delete(view: RunView) -> None:
    best = f" Its best checkpoint is that of epoch {view.status.best_epoch}." if view.status.best_epoch else ""
    with st.container(gap="xsmall", key="this-run"):
        heading("This run")
        caption(f"It is kept in {view.run.folder}.{best}")
        if view.run.settings_file.exists():
            with st.expander("Settings"):
                st.html(tag("pre.pm-log", view.run.settings_file.read_text(encoding="utf-8", errors="replace")))
        delete_button(view.run, view.status)
