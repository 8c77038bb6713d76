"""Steering the miner. The controls show the run's own record, and send only what the user has just done."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.errors import attempt
from miner.dashboard.ui.url import on_new_value
from miner.dashboard.ui.widgets import caption
from miner.runs.commands import send
from miner.runs.launch import resume_detached

MORE_EPOCHS = 10


def sender(view: RunView, command: str, value: float | None = None) -> Callable[[], None]:
    """A button's `on_click` that sends a command."""
    return partial(attempt, partial(send, view.run, command, value))


def show_controls(view: RunView) -> None:
    with st.container(gap="xsmall", key="controls"):
        if view.status.active:
            _steering(view)
        elif view.status.own_loop:
            caption("This run was recorded from your own loop, so only that loop can continue it.")
        else:
            _continuing(view)


def _steering(view: RunView) -> None:
    status = view.status

    def button(label: str, command: str, icon: str | None = None, *, on: bool = False, disabled: bool = False) -> None:
        st.button(
            label,
            key=f"send-{command}",
            on_click=sender(view, command),
            icon=icon and f":material/{icon}:",
            type="primary" if on else "secondary",
            disabled=disabled,
            width="stretch",
        )

    with st.container(horizontal=True, gap=None, key="mode"):
        button("LAP", "lap", on=status.mode == "lap")
        button("Random", "random", on=status.mode == "random")
    # A new value makes a new slider, so a tab that has fallen behind has no old value to send back.
    key = f"hardness-{status.uid}-{status.hardness}"
    st.slider(
        "Hardness",
        0.0,
        1.0,
        float(status.hardness),
        0.05,
        key=key,
        on_change=on_new_value(key, status.hardness, lambda hardness: sender(view, "hardness", hardness)()),
        help="0 gives random pairs, and 1 the hardest assignment there is.",
    )
    asked = status.refresh_requested
    button("Refresh requested" if asked else "Refresh now", "refresh", "refresh", disabled=asked)
    caption("Mode, hardness and a refresh take effect at the next epoch.")
    with st.container(horizontal=True, gap="xsmall"):
        if status.state == "paused":
            button("Resume", "unpause", "play_arrow", on=True)
        else:
            button("Pause", "pause", "pause")
        button("Stop", "stop", "stop")


def _continuing(view: RunView) -> None:
    status = view.status

    def resume() -> None:
        more = st.session_state["more-epochs"] if status.state == "finished" else None
        resume_detached(view.run, more and status.epochs_done + more)

    if status.state == "finished":
        st.number_input("Further epochs", 1, 10_000, MORE_EPOCHS, key="more-epochs")
    label = "Train more" if status.state == "finished" else "Resume"
    st.button(label, on_click=attempt, args=(resume,), icon=":material/play_arrow:", type="primary", width="stretch")
    caption("Mode, hardness and refresh can be changed while the miner runs.")
