"""The pages, and the links between them."""

from typing import NamedTuple

import streamlit as st

from miner.dashboard.ui import url
from miner.dashboard.ui.markup import tag


class Page(NamedTuple):
    script: str
    title: str
    icon: str


GROUPS = {
    "Monitor": (
        Page("app.py", "Overview", "monitoring"),
        Page("pages/10_Cost_matrix.py", "Cost matrix", "grid_on"),
        Page("pages/20_Hardest_pairs.py", "Hardest pairs", "compare"),
        Page("pages/30_Drift.py", "Drift", "ssid_chart"),
        Page("pages/40_Solver.py", "Solver", "timer"),
        Page("pages/42_Map.py", "Map", "scatter_plot"),
    ),
    "Improve": (
        Page("pages/45_Mistakes.py", "Mistakes", "wrong_location"),
        Page("pages/50_Review.py", "Review", "fact_check"),
        Page("pages/60_Compare.py", "Compare", "call_split"),
    ),
    "Use": (
        Page("pages/70_Identify.py", "Identify", "image_search"),
        Page("pages/80_New_run.py", "New run", "add_circle"),
        Page("pages/90_How_it_works.py", "How it works", "school"),
    ),
}
PAGES = tuple(page for group in GROUPS.values() for page in group)
_SHARED_PARAMETERS = ("run", "epoch")
# What is opened over a page, or asked of it once.
_PASSING_PARAMETERS = ("pair", "identity", "image", "album", "retry")


def show_navigation(current: str) -> None:
    """Each link keeps the run and the pinned epoch, and returns to what was last chosen on its page for that run."""
    run, left_out = url.text("run"), (*_SHARED_PARAMETERS, *_PASSING_PARAMETERS)
    chosen = st.session_state.setdefault("chosen-on-pages", {})
    chosen[run, current] = {name: value for name, value in st.query_params.items() if name not in left_out}
    shared = {name: url.text(name) for name in _SHARED_PARAMETERS if url.text(name)}
    with st.container(gap=None, key="navigation"):
        for group, pages in GROUPS.items():
            st.html(tag("p.pm-group", group))
            for script, title, icon in pages:
                parameters = shared | chosen.get((run, title), {})
                st.page_link(script, label=title, icon=f":material/{icon}:", query_params=parameters, width="stretch")
