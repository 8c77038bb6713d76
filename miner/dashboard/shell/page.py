"""What every page has: navigation, the run picker, the miner's state and controls, and errors as sentences."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import streamlit as st
from threadpoolctl import threadpool_limits

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.selection import Selection
from miner.dashboard.shell import actions, controls, live, run_list
from miner.dashboard.shell.errors import explained, show_failure
from miner.dashboard.shell.navigation import show_navigation
from miner.dashboard.ui.callbacks import apply_changes
from miner.dashboard.ui.components import asset, clickable, stylesheet
from miner.dashboard.ui.epochs import pin_badge
from miner.dashboard.ui.markup import Content, tag
from miner.dashboard.ui.widgets import empty_state, notice
from miner.dashboard.views import details
from miner.runs.run import Run, runs_folder

_PREVIEW = (
    "These pairs and costs are from small copies of the photos and an untrained model. They are replaced once every "
    "photo has been embedded at full size, and training starts then."
)


@contextmanager
def page(title: str, lead: str) -> Iterator[None]:
    """A page that needs no run."""
    _frame(title, about_run=False)
    with _body(title, lead):
        yield


@contextmanager
def run_page(title: str, lead: str, *, has_epoch_picker: bool = False) -> Iterator[RunView]:
    """A page about the selected run. It is drawn again whenever the run has something new."""
    selection = _frame(title, about_run=True)
    if (view := selection.view) is None:
        with _body(title, lead):
            empty_state(*selection.problem)
        if selection.name in selection.states:
            run_list.delete_button(Run(runs_folder() / selection.name), None)
        st.page_link("pages/80_New_run.py", label="Start a new run", icon=":material/add_circle:")
        st.stop()
    details.show_opened(view)  # first, as Streamlit hides an open dialog until it is drawn again
    synthetic = tag("span.pm-badge", "Synthetic data") if view.status.synthetic else None
    with _body(title, lead, synthetic, None if has_epoch_picker else pin_badge(view), failures_of=view):
        with st.container(key="optional-preview"):
            if view.shows_preview:
                notice("info", "Preview.", _PREVIEW)
        yield view


@cache
def _use_one_blas_thread() -> None:
    """A page's matrix products are small, and beside a miner a second thread only spins."""
    threadpool_limits(1, "blas")


def _frame(title: str, *, about_run: bool) -> Selection:
    _use_one_blas_thread()
    apply_changes(title)
    st.set_page_config(f"{title} · Pair Miner", asset("logo.svg"), layout="wide", initial_sidebar_state=250)
    st.html(f"<style>{stylesheet()}</style>")
    st.logo(asset("logo.svg"), size="large")
    live.redraw_when_outdated()
    selection = run_list.select_run(start_demo=about_run)
    actions.enter_page(f"{selection.name}/{title}")
    with st.sidebar:
        run_list.run_picker(selection)
        show_navigation(title)
        live.watch(selection, redraw_on_records=about_run)
        if selection.view:
            controls.show_controls(selection.view)
    return selection


@contextmanager
def _body(title: str, lead: str, *badges: Content, failures_of: RunView | None = None) -> Iterator[None]:
    copy = tag("button.pm-button", "Copy link", type="button", data_copy="Copy link")
    clickable("header", tag("header.pm-header", tag("h1", title), badges, copy, tag("p", lead)))
    with st.container(key="optional-failure"), explained():
        if failures_of:
            show_failure(failures_of)
    with st.container(key="body"), explained():
        yield
    with st.container(key="optional-outcome"):
        actions.show_outcome()
