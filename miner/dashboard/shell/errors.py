"""What went wrong. The user's problem is a sentence, and a bug is shown as one, with its traceback."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.fields import with_field_names
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import NothingToShow, notice
from miner.errors import explain
from miner.runs.logs import end_of_log


@contextmanager
def explained(title: str = "This cannot be shown.") -> Iterator[None]:
    """End a part of a page at its first error, and say what it was."""
    try:
        yield
    except NothingToShow:
        pass
    except Exception as error:
        log_if_bug(error)
        show_error(title, error)


def log_if_bug(error: Exception) -> None:
    if explain(error) is None:
        logging.getLogger(__name__).error("A bug in the dashboard", exc_info=error)


def show_error(title: str, error: Exception) -> None:
    if (cause := explain(error)) is not None:
        notice("error", title, with_field_names(cause))
        return
    notice("error", "This is a bug in Pair Miner.", "It is not your doing. Please report it, with the traceback.")
    with st.expander("Traceback"):
        st.exception(error)


def show_failure(view: RunView) -> None:
    """Why the run failed or its last resume was refused, if either happened."""
    status = view.status
    if status.active or not (status.error or status.state == "failed"):
        return
    title = "This run failed." if status.state == "failed" else "This run could not be continued."
    notice("error", title, with_field_names(status.error))
    if status.state == "failed" and not status.own_loop:
        retry = {"run": view.run.name, "retry": view.run.name}
        st.page_link("pages/80_New_run.py", label="Edit and retry", icon=":material/edit:", query_params=retry)
    if log := end_of_log(view.run):
        with st.expander("The miner's log"):
            st.html(tag("pre.pm-log", log))
