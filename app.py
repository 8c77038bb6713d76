"""The overview, and the script that `streamlit run` starts."""

import streamlit as st

from miner.dashboard import overview
from miner.dashboard.advice import show_advice
from miner.dashboard.components import clickable
from miner.dashboard.curves import curve_figure, read_curves
from miner.dashboard.gallery import gallery
from miner.dashboard.pairs import list_pairs, with_facts
from miner.dashboard.shell import run_page
from miner.dashboard.troubles import explained
from miner.dashboard.widgets import NothingToShow, chart, heading, paged_table, stats

MARKS = "Ticks mark refreshes, and dashed lines a change of mode or hardness."

with run_page("Overview", "What the miner is doing, and how the model is coming along.") as view:
    if view.status.active and not view.has_mined:
        overview.welcome(view)
        raise NothingToShow
    with st.container(key="advice"):
        overview.state_notice(view)
        show_advice(view)
    curves = read_curves(view)
    stats(*overview.headline(view, curves))

    with st.container(gap="xsmall", key="hardest-pairs"), explained():
        if (pairs := list_pairs(view, "different")) is not None:
            heading(f"Hardest different pairs of epoch {view.epoch}")
            clickable("hardest", gallery(view, with_facts(view, pairs.head(4), "different"), one_row=True))

    charts = [([name], "Loss" if name == "loss" else name, MARKS) for name in curves.others]
    if curves.scores:
        basis = f"Scored on {view.status.validation}. " if view.status.validation else ""
        charts.insert(1, (curves.scores, "Validation", f"{basis}Higher is better."))
    for place, (names, title, how_to_read) in enumerate(charts):
        if place % 2 == 0:
            columns = st.columns(min(2, len(charts)), gap="medium")
        with columns[place % 2]:
            chart(f"curve-{place}", title, curve_figure(curves, names, title), how_to_read)

    if events := overview.event_rows(view):
        with st.container(gap="xsmall"):
            heading("Events")
            paged_table("events", ("Time", "Epoch", "Event"), events)
    overview.housekeeping(view)
