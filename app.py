"""The overview, and the script that `streamlit run` starts."""

import streamlit as st

from miner.dashboard.queries.curves import read_curves
from miner.dashboard.queries.pairs import list_pairs, with_facts
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import COST_HELP, FACTS_HELP, gallery
from miner.dashboard.ui.widgets import NothingToShow, caption, charts, finding, heading, paged_table, stats
from miner.dashboard.views import overview
from miner.dashboard.views.advice import show_advice, show_benefit
from miner.dashboard.views.curves import curve_charts
from miner.runs.events import read_events

with run_page("Overview", "What the miner is doing, and how good the model is.") as view:
    if view.status.active and not view.has_mined:
        overview.welcome(view)
        raise NothingToShow
    curves, events = read_curves(view), read_events(view.run)
    finding(overview.summary(view, curves))
    with st.container(key="optional-advice"):
        show_benefit(view)
        overview.show_warnings(view, events)
        show_advice(view)
    stats(*overview.headline(view, curves))
    if speed := overview.device_and_speed(view):
        caption(speed)
    charts(*curve_charts(view, curves))

    with st.container(gap="xsmall", key="optional-pairs"), explained():
        if (pairs := list_pairs(view, "different")) is not None:
            heading(f"Hardest pairs of two identities in epoch {view.epoch}", f"{COST_HELP} {FACTS_HELP}")
            clickable("hardest", gallery(view, with_facts(view, pairs.head(5), "different"), one_row=True))

    with st.container(gap="xsmall"):
        heading("Events")
        paged_table("events", ("Time", "Epoch", "Event"), overview.event_rows(events))
    overview.settings_and_delete(view)
