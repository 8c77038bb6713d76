"""The overview's tiles, events and housekeeping."""

import time

import streamlit as st

from miner.dashboard.queries.curves import SCORES, Curves
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.timing import stage_seconds
from miner.dashboard.shell.live import show_task
from miner.dashboard.shell.run_list import delete_button
from miner.dashboard.ui import wording
from miner.dashboard.ui.markup import Content, tag
from miner.dashboard.ui.widgets import Stat, caption, heading, notice
from miner.runs.events import read_events

RECENT_EPOCHS = 6
METHOD = {
    "Refresh": "The model compares every image with every other. A low cost between two individuals is a hard pair.",
    "Assign": "A solver gives each image one hard impostor, and uses each just once, so that none dominates.",
    "Train": "An epoch trains on those pairs and as many matching ones. Then new pairs are chosen.",
}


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


def state_notice(view: RunView) -> None:
    """What a run that is not training is doing, and what to do next. The shell speaks for a failed one."""
    status = view.status
    if status.state == "starting":
        notice("info", "Starting.", "The miner is loading its last checkpoint, and goes on from there.")
    elif status.state == "paused":
        notice("info", "Paused.", "The miner keeps its place and its memory until you resume or stop it.")
    elif status.state in ("stopped", "finished"):
        best = f" The best checkpoint is epoch {status.best_epoch}." if status.best_epoch else ""
        button = "Resume" if status.state == "stopped" else "Train more"
        onward = "" if status.own_loop else f" {button}, in the sidebar, goes on from here."
        notice("info", f"{status.state.capitalize()}.", f"Epochs trained: {status.epochs_done:,}.{best}{onward}")


def headline(view: RunView, curves: Curves) -> list[Stat]:
    status = view.status
    pace = stage_seconds(view.finished_epochs.tail(RECENT_EPOCHS)).sum(axis=1).mean()
    left = ((status.epochs_planned or 0) - status.epochs_done) * pace
    outlook = f"about {wording.duration(left)} left" if status.active and left > 0 else ""
    if status.device and not outlook:
        outlook = f"on {status.device}"
    mined = f"{view.epochs['pairs'].iloc[-1]:,} pairs of each kind an epoch" if status.epochs_mined else ""
    refreshed = f"last before epoch {view.refreshes['first_epoch'].iloc[-1]:,}" if status.refreshes else ""
    tiles = [
        Stat("Mining", wording.mining(status.mode, status.hardness), mined),
        Stat("Refreshes", f"{status.refreshes:,}", refreshed),
        Stat("Time an epoch", wording.duration(pace), outlook),
    ]
    for name in curves.scores:
        scores = curves.scalars[name].dropna()
        tiles.append(Stat(SCORES[name], f"{scores.iloc[-1]:.3f}", f"best {scores.max():.3f}, epoch {scores.idxmax()}"))
    return tiles


def event_rows(view: RunView) -> list[tuple[Content, ...]]:
    """Newest first."""
    return [
        (time.strftime("%b %d, %H:%M:%S", time.localtime(at)), str(epoch), tag("span.pm-event", text, data_kind=kind))
        for at, epoch, kind, text in reversed(read_events(view.run))
    ]


def housekeeping(view: RunView) -> None:
    with st.container(horizontal=True, vertical_alignment="center", key="housekeeping"):
        caption(f"Kept in {view.run.folder}")
        if view.run.settings_file.exists():
            with st.popover("Settings", icon=":material/tune:"):
                st.html(tag("pre.pm-log", view.run.settings_file.read_text(encoding="utf-8", errors="replace")))
        delete_button(view.run, view.status)
