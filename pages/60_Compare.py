"""Whether mining helps: this run against a control, or against any others."""

import streamlit as st

from miner.dashboard.queries.curves import SCORES
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions, live
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.widgets import Chart, charts, empty_state, heading, notice, table
from miner.dashboard.views import compare
from miner.errors import InputError
from miner.runs.comparison import compare as compare_scores
from miner.runs.run import Run, runs_folder
from miner.runs.status import read_status

with run_page("Compare", "Is mining helping? Train a control on random pairs, and see.") as view:
    with st.container(horizontal=True, vertical_alignment="center"):
        others = [Run.open(runs_folder() / name) for name in compare.pick_others(view)]
        axis = url.switch("Against", "by", compare.AXES)
        with st.popover("Fork a control", icon=":material/call_split:", disabled=view.status.own_loop):
            hardness = st.number_input("Hardness", 0.0, 1.0, None, 0.05, placeholder="Empty for random pairs")
            st.caption("It goes on from this run's last checkpoint or, if this run has finished, from its start.")
            actions.button("Start", "fork", lambda: compare.start_control(view, hardness), type="primary")
    if not others:
        empty_state("Nothing to compare yet", "Choose other runs above, or fork a control from this one.")
    views = [view, *(RunView(other, read_status(other)) for other in others)]
    live.follow(views[1:])

    with st.container(gap="xsmall"):
        for other in others:
            try:
                notice("info", "", compare_scores(view.run, other).sentence())
            except InputError as error:
                notice("info", "No verdict.", str(error))
    overlays = {title: compare.overlay(views, name, title, axis) for name, title in SCORES.items()}
    charts(
        *(
            Chart(f"{title}-{axis}", title, drawn, "On validation. Higher is better.")
            for title, drawn in overlays.items()
        )
    )
    with st.container(gap="xsmall"), explained():
        heading("Settings that differ")
        st.html(table(["Setting", *(each.run.name for each in views)], compare.differing_settings(views)))
