"""What each epoch's assignment cost in time, and how close to the best it is proven to be."""

import streamlit as st

from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.epochs import require_mining
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import charts, empty_state, finding, pager, stats, table
from miner.dashboard.views import solver
from miner.dashboard.views.advice import show_advice

with run_page("Solver", "What it takes to choose each epoch's pairs by linear assignment (LAP).") as view:
    require_mining(view)
    epochs = view.epochs
    if epochs.empty:
        empty_state("No solve yet", "This run has costs, but has not chosen an epoch's pairs.")
    trained = not view.status.audit
    finding(solver.summary(epochs, trained=trained))
    with st.container(key="optional-advice"):
        show_advice(view)
    stats(*solver.solver_stats(epochs, trained=trained))
    if not trained:
        empty_state("One assignment", "This run was made from embeddings, so it solved once and trained nothing.")
    charts(*solver.solver_charts(epochs))

    shown, links = pager("page", len(epochs), 10)
    clickable("epochs", join(table(solver.TABLE_HEADER, solver.table_rows(epochs[::-1].iloc[shown])), links))
