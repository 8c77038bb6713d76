"""The overview, and the script that `streamlit run` starts."""

import streamlit as st

from miner.dashboard.queries.curves import read_curves
from miner.dashboard.queries.pairs import list_pairs, with_facts
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import gallery
from miner.dashboard.ui.widgets import Chart, NothingToShow, charts, heading, paged_table, stats
from miner.dashboard.views import overview
from miner.dashboard.views.advice import show_advice
from miner.dashboard.views.curves import curve_figure

MARKS = "Ticks mark refreshes, and dashed lines a change of mode or hardness."

with run_page("Overview", "What the miner is doing, and how the model is coming along.") as view:
    if view.status.active and not view.has_mined:
        overview.welcome(view)
        raise NothingToShow
    with st.container(key="optional-advice"):
        overview.state_notice(view)
        show_advice(view)
    curves = read_curves(view)
    stats(*overview.headline(view, curves))

    with st.container(gap="xsmall", key="optional-pairs"), explained():
        if (pairs := list_pairs(view, "different")) is not None:
            heading(f"Hardest different pairs of epoch {view.epoch}")
            clickable("hardest", gallery(view, with_facts(view, pairs.head(4), "different"), one_row=True))

    lines = [
        Chart(f"scalar-{n}", title, curve_figure(curves, [name], title), MARKS)
        for n, (name, title) in enumerate(curves.others.items())
    ]
    if curves.scores:
        basis = f"Scored on {view.status.validation}. " if view.status.validation else ""
        figure = curve_figure(curves, curves.scores, "Score")
        lines.insert(1, Chart("scores", "Validation", figure, f"{basis}Higher is better."))
    charts(*lines)

    if events := overview.event_rows(view):
        with st.container(gap="xsmall"):
            heading("Events")
            paged_table("events", ("Time", "Epoch", "Event"), events)
    overview.housekeeping(view)
