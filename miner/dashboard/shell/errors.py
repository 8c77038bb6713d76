"""What went wrong, as a sentence in the page and never a traceback."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import NothingToShow, notice
from miner.errors import InputError
from miner.runs.run import Run

REFUSAL_SECONDS = 10
LOG_BYTES = 6000


@contextmanager
def explained(title: str = "This cannot be shown.") -> Iterator[None]:
    """End a part of a page at its first error, and say what it was."""
    try:
        yield
    except NothingToShow:
        pass
    except Exception as error:
        notice("error", title, cause(error))


def cause(error: Exception) -> str:
    if isinstance(error, InputError | OSError):  # these are written for users
        return str(error)
    logging.getLogger(__name__).error("A page failed", exc_info=error)
    return f"{type(error).__name__}: {error}. The dashboard's terminal has the details."


def attempt(action: Callable[[], str | None]) -> None:
    """Carry out a button's action. What it returns is a toast, which parses Markdown: keep users' text out of it."""
    st.session_state.pop("refusal", None)
    try:
        if confirmation := action():
            st.toast(confirmation)
    except Exception as error:
        st.session_state["refusal"] = cause(error), time.monotonic()


def show_refusal() -> None:
    """Why the last `attempt` failed. It stays through the redraws that follow at once."""
    text, at = st.session_state.get("refusal", ("", 0))
    if text and time.monotonic() < at + REFUSAL_SECONDS:
        notice("error", "That did not work.", text)


def show_failure(view: RunView) -> None:
    notice("error", "This run failed.", view.status.error)
    if log := _end_of_log(view.run):
        with st.expander("The miner's log"):
            st.html(tag("pre.pm-log", log))


def _end_of_log(run: Run) -> str:
    try:
        with run.log_file.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - LOG_BYTES))
            return log.read().decode(errors="replace").strip()
    except OSError:  # a miner in the foreground writes to its terminal instead
        return ""
