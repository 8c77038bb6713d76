"""What each epoch's assignment cost in time, and how close to the best it is proven to be."""

import streamlit as st

from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.epochs import require_mining
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import Chart, charts, empty_state, pager, stats, table
from miner.dashboard.views import solver
from miner.dashboard.views.advice import show_advice

with run_page("Solver", "What each epoch's assignment took, and how close to the best it is proven to be.") as view:
    require_mining(view)
    epochs = view.epochs
    if epochs.empty:
        empty_state("No solve yet", "This run has costs, but has not chosen an epoch's pairs.")
    with st.container(key="optional-advice"):
        show_advice(view)
    stats(*solver.solver_stats(epochs))

    charts(
        Chart(
            "solve-time",
            "Solve time",
            solver.by_solver_figure(epochs, "solve_seconds", "Seconds"),
            "The time to choose an epoch's pairs. The first solve after a refresh starts from nothing.",
        ),
        Chart(
            "shares",
            "Where the time goes",
            solver.share_figure(view.finished_epochs),
            "Solving, in orange, should be a sliver. Embedding happens only at a refresh.",
        ),
    )

    solved = epochs.assign(**{name: epochs[name].where(epochs["mode"] == "lap") for name in ("gap", "scans")})
    charts(
        Chart(
            "gap",
            "Gap",
            solver.by_solver_figure(solved, "gap", "Total cost", exponentformat="e"),
            "No assignment has a total cost lower by more than this. Zero is exact.",
        ),
        Chart(
            "scans",
            "Scans",
            solver.by_solver_figure(solved, "scans", "Whole matrices"),
            "How many times over the solver read the cost matrix. Reading it is most of the work.",
        ),
    )

    shown, links = pager("page", len(epochs), 10)
    clickable("epochs", join(table(solver.TABLE_HEADER, solver.table_rows(epochs[::-1].iloc[shown])), links))
