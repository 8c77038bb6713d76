"""How the distributions of costs move as the model learns."""

import streamlit as st

from miner.dashboard.queries.drift import read_drift, read_staleness
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.widgets import caption, charts, empty_state, finding, stats
from miner.dashboard.views.advice import show_advice, show_benefit
from miner.dashboard.views.drift import drift_charts, drift_stats, shown_epoch, summary

LEAD = "How the costs move as the model learns, and whether mining still finds hard pairs."

with run_page("Drift", LEAD, has_epoch_picker=True) as view:
    epoch_picker(view, keys=True)
    drift = read_drift(view, view.epochs)
    if drift.epochs.empty:
        empty_state("No distributions yet", "They begin with the first epoch that follows a refresh.")
    epoch = shown_epoch(drift, view.epoch)
    finding(summary(drift, epoch))
    with st.container(key="optional-advice"):
        show_benefit(view)
        show_advice(view)
    stats(*drift_stats(drift, epoch))

    staleness = read_staleness(view, min(view.epoch, view.status.epochs_done))
    charts(*drift_charts(drift, staleness))
    if not staleness:
        caption("Staleness appears once an epoch has finished and recorded its costs as they were when trained on.")
