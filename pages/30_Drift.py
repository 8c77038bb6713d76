"""How the distributions of costs move as the model learns."""

import streamlit as st

from miner.dashboard import drift_figures as figures
from miner.dashboard.advice import show_advice
from miner.dashboard.drift import read_drift, read_staleness
from miner.dashboard.shell import run_page
from miner.dashboard.widgets import caption, chart, empty_state, epoch_picker, stats

with run_page("Drift", "How the costs move as the model learns, and whether mining still finds hard pairs.") as view:
    epoch_picker(view)
    drift = read_drift(view, view.epochs)
    if drift.epochs.empty:
        empty_state("No distributions yet", "They begin with the first epoch that follows a refresh.")
    with st.container(key="advice"):
        show_advice(view)
    stats(*figures.drift_stats(drift, view.epoch))

    left, right = st.columns(2, gap="medium")
    with left:
        how = "Blue should move left, away from grey. Each shape is scaled to its own peak."
        chart("ridgeline", "Distributions", figures.ridgeline_figure(drift), how)
    with right:
        how = "Lines are medians, and each band holds the middle 80% of its pairs."
        chart("bands", "Quantiles", figures.bands_figure(drift), how)

    left, right = st.columns(2, gap="medium")
    with left:
        how = "How often a chosen pair is harder than a random one. Overlap should fall."
        chart("difficulty", "Hardness and overlap", figures.difficulty_figure(drift), how)
    with right:
        how = "Pairs with a match probability under 1% teach little. Orange should stay low."
        chart("saturation", "Saturation", figures.saturation_figure(drift), how)

    left, right = st.columns(2, gap="medium")
    if staleness := read_staleness(view, min(view.epoch, view.status.epochs_done)):
        with left:
            how = "The nearer green comes to grey, the staler. Augmentation adds a steady gap."
            chart("staleness", "Staleness", figures.staleness_figure(drift), how)
        with right:
            how = "Pairs above the line were easier when trained on. Strong blue is many pairs."
            title = f"Staleness in epoch {staleness.epoch}"
            chart("stale-pairs", title, figures.staleness_by_pair_figure(staleness), how)
    else:
        caption("Staleness appears once an epoch has finished and recorded its costs as they were when trained on.")
