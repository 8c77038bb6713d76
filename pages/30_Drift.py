"""How the distributions of costs move as the model learns."""

import streamlit as st

from miner.dashboard.queries.drift import read_drift, read_staleness
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.widgets import Chart, caption, charts, empty_state, stats
from miner.dashboard.views import drift_figures as figures
from miner.dashboard.views.advice import show_advice

with run_page("Drift", "How the costs move as the model learns, and whether mining still finds hard pairs.") as view:
    epoch_picker(view)
    drift = read_drift(view, view.epochs)
    if drift.epochs.empty:
        empty_state("No distributions yet", "They begin with the first epoch that follows a refresh.")
    with st.container(key="optional-advice"):
        show_advice(view)
    stats(*figures.drift_stats(drift, view.epoch))

    charts(
        Chart(
            "ridgeline",
            "Distributions",
            figures.ridgeline_figure(drift),
            "Blue should move left, away from grey. Each shape is scaled to its own peak.",
        ),
        Chart(
            "bands",
            "Quantiles",
            figures.bands_figure(drift),
            "Lines are medians, and each band holds the middle 80% of its pairs.",
        ),
        Chart(
            "difficulty",
            "Hardness and overlap",
            figures.difficulty_figure(drift),
            "How often a chosen pair is harder than a random one. Overlap should fall.",
        ),
        Chart(
            "saturation",
            "Saturation",
            figures.saturation_figure(drift),
            "Pairs with a match probability under 1% teach little. Orange should stay low.",
        ),
    )

    if staleness := read_staleness(view, min(view.epoch, view.status.epochs_done)):
        charts(
            Chart(
                "staleness",
                "Staleness",
                figures.staleness_figure(drift),
                "The nearer green comes to grey, the staler. Augmentation adds a steady gap.",
            ),
            Chart(
                "stale-pairs",
                f"Staleness in epoch {staleness.epoch}",
                figures.staleness_by_pair_figure(staleness),
                "Pairs above the line were easier when trained on. Strong blue is many pairs.",
            ),
        )
    else:
        caption("Staleness appears once an epoch has finished and recorded its costs as they were when trained on.")
