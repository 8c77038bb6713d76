"""Steering the miner. The controls show the run's own record, and send only what the user has just done."""

from functools import partial
from typing import Any

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions
from miner.dashboard.ui.callbacks import tab_state
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import caption, tooltip
from miner.errors import InputError
from miner.runs.commands import send
from miner.runs.launch import resume_detached

DEFAULT_FURTHER_EPOCHS = 10
MOST_FURTHER_EPOCHS = 10_000
MODE_HELP = (
    "How each image gets its partner of another identity. Assignment solves a linear assignment problem (LAP): "
    "the hardest pairs in which each image is a partner just once."
)
HARDNESS_HELP = "1 trains on the hardest assignment. Less adds noise to the costs first, down to random pairs at 0."
REFRESH_HELP = "A refresh: the model embeds every image again, and pairs that were used may be chosen again."


def command_button(view: RunView, label: str, command: str, value: float | None = None, **options: Any) -> None:
    actions.button(label, options.pop("key", command), partial(send, view.run, command, value), **options)


def show_controls(view: RunView) -> None:
    with st.container(gap="xsmall", key="controls"):
        if view.status.state == "stopping":
            caption("The miner is ending. Finished epochs are kept.")
        elif view.status.active:
            _mode(view)
            _hardness(view)
            _commands(view)
        elif view.status.audit:
            caption("This run was made from embeddings, so it has no model to train.")
        elif view.status.own_loop:
            caption("This run was recorded from your own loop, so only that loop can continue it.")
        elif view.status.state == "finished":
            _train_more(view)
        else:
            _continue_button("Resume", partial(resume_detached, view.run))


def _mode(view: RunView) -> None:
    st.html(tag("div.pm-field", tag("span", "Mining, from the next epoch", tooltip(MODE_HELP))))
    with st.container(horizontal=True, gap=None, wrap=False, key="mode"):
        for mode, label in (("lap", "Assignment (LAP)"), ("random", "Random")):
            chosen: dict[str, Any] = {"type": "primary", "icon": ":material/check:"} if mode == view.status.mode else {}
            command_button(view, label, mode, width="stretch", **chosen)


def _hardness(view: RunView) -> None:
    tab, hardness = actions.outcomes(), f"{view.status.hardness:g}"

    def change(value: str, _: int) -> None:
        tab.attempt(partial(send, view.run, "hardness", float(value)))

    unused = " (not used for random pairs)" if view.status.mode == "random" else ""
    label = tag("span", "Hardness ", tag("output", hardness), unused, tooltip(HARDNESS_HELP))
    slider = tag("input", type="range", min=0, max=1, step=0.05, value=hardness, aria_label="Hardness")
    clickable("hardness", tag("div.pm-field.pm-slider", label, slider), on_value=change)


def _commands(view: RunView) -> None:
    button, asked = partial(command_button, view, width="stretch"), view.status.refresh_requested
    label = "Recompute requested" if asked else "Recompute costs"
    with st.container(horizontal=True, gap=None, wrap=False, vertical_alignment="center", key="refresh"):
        button(label, "refresh", icon=":material/refresh:", disabled=asked)
        st.html(tag("div", tooltip(REFRESH_HELP)), width="content")  # the button's own would cover the slider
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        if view.status.state == "paused":
            button("Resume", "unpause", icon=":material/play_arrow:", type="primary")
        else:
            button("Pause", "pause", icon=":material/pause:")
        button("Stop", "stop", icon=":material/stop:")


def _train_more(view: RunView) -> None:
    def train() -> None:
        further = tab_state()["further-epochs"]
        if further is None or not 1 <= further <= MOST_FURTHER_EPOCHS:
            raise InputError(f"“Further epochs” must be from 1 to {MOST_FURTHER_EPOCHS:,}.")
        resume_detached(view.run, view.status.epochs_done + further)

    with st.form("train-more", border=False):
        # With limits of its own, the box would answer a number outside them with its last good one.
        st.number_input("Further epochs", value=DEFAULT_FURTHER_EPOCHS, step=1, key="further-epochs")
        _continue_button("Train more", train, submits=True)


def _continue_button(label: str, action: actions.Action, *, submits: bool = False) -> None:
    actions.button(label, label, action, submits=submits, icon=":material/play_arrow:", type="primary", width="stretch")
