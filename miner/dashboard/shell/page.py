"""What every page has: navigation, the run picker, the miner's state and controls, and errors as sentences."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import controls, live, run_list
from miner.dashboard.shell.errors import explained, show_failure, show_refusal
from miner.dashboard.ui import url
from miner.dashboard.ui.components import asset
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import empty_state
from miner.dashboard.views import details
from miner.runs.run import Run, runs_folder

PAGES = (
    ("app.py", "Overview", "monitoring"),
    ("pages/10_Cost_matrix.py", "Cost matrix", "grid_on"),
    ("pages/20_Hardest_pairs.py", "Hardest pairs", "compare"),
    ("pages/30_Drift.py", "Drift", "ssid_chart"),
    ("pages/40_Solver.py", "Solver", "timer"),
    ("pages/50_Review.py", "Review", "fact_check"),
    ("pages/60_Compare.py", "Compare", "call_split"),
    ("pages/70_Identify.py", "Identify", "image_search"),
    ("pages/80_New_run.py", "New run", "add_circle"),
    ("pages/90_How_it_works.py", "How it works", "school"),
)


@contextmanager
def page(title: str, lead: str) -> Iterator[None]:
    """A page that needs no run."""
    _frame(title, lead, about_run=False)
    with explained():
        yield


@contextmanager
def run_page(title: str, lead: str) -> Iterator[RunView]:
    """A page about the selected run. It is drawn again whenever the run has something new."""
    selection = _frame(title, lead, about_run=True)
    if (view := selection.view) is None:
        with explained():
            empty_state(*selection.problem)
        if selection.name in selection.names:
            run_list.delete_button(Run(runs_folder() / selection.name), None)
        st.page_link("pages/80_New_run.py", label="Start a new run", icon=":material/add_circle:")
        st.stop()
    with st.container(), explained():
        yield view
    details.show_opened(view)


def _frame(title: str, lead: str, *, about_run: bool) -> run_list.Selection:
    st.set_page_config(f"{title} · Pair Miner", asset("logo.svg"), layout="wide", initial_sidebar_state=250)
    st.html(f"<style>{asset('style.css')}</style>")
    st.logo(asset("logo.svg"), size="large")
    selection = run_list.select_run(start_demo=about_run)
    view = selection.view
    with st.sidebar:
        _navigation()
        run_list.run_picker(selection)
        live.watch(selection, redraw_on_records=about_run)
        if view:
            controls.show_controls(view)
    synthetic = tag("span.pm-badge", "Synthetic data") if about_run and view and view.status.synthetic else None
    with st.container():  # one element whatever it holds, so that a message does not shift the page's widgets
        st.html(tag("header.pm-header", tag("h1", title), synthetic, tag("p", lead)))
        show_refusal()
        if about_run and view and view.status.state == "failed":
            show_failure(view)
    return selection


def _navigation() -> None:
    kept = {name: url.text(name) for name in ("run", "epoch") if url.text(name)}
    with st.container(gap=None, key="navigation"):
        for script, label, icon in PAGES:
            st.page_link(script, label=label, icon=f":material/{icon}:", query_params=kept, width="stretch")
