"""Likely label errors, one at a time, with the verdicts so far."""

import streamlit as st

from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.epochs import require_mining
from miner.dashboard.ui.widgets import caption, empty_state, finding, pager
from miner.dashboard.views import review, verdicts
from miner.review.suspects import about_weak_model

with run_page("Review", "Check the labels that the model doubts. Your answers correct them.") as view:
    require_mining(view)
    if not view.status.refreshes:
        empty_state("No embeddings yet", "Suspects appear once the run has embedded its images.")
    if view.status.metric == "custom" and view.costs and not view.costs.snapshot.embeddings.size:
        empty_state("No embeddings", "This run was given costs alone. Pass embeddings to refresh too, to get suspects.")
    queue = review.tab_queue()
    with st.container(key="optional-search"):
        search = queue.update(view)
    suspects = search.open_suspects(view)
    queue.go_to_undone(view, suspects)

    outdated = view.status.refreshes > search.refresh
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        finding(review.summary(suspects), " The model has trained further since this search." * outdated)
        review.label_buttons(view)
    with st.container(key="optional-weak-model"):
        if search.suspects["weak_model"].any():
            caption(about_weak_model(view.run))
    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="bottom"):
        suspects = review.of_kind(suspects, review.kind_switch(suspects))
        actions.button(
            "Search again",
            "search-again",
            queue.search_again,
            type="primary" if outdated else "secondary",
            help="The list keeps its order while you work. This searches with the newest model and labels.",
        )

    with st.container(gap="xsmall"), explained():
        if suspects.empty:
            verdicts.show_last_verdict(view, queue.note_undo)
            empty_state("No suspects here", "Try another kind, or search again after more training.")
        shown, links = pager("suspect", len(suspects), 1, keys=True)
        suspect = next(suspects.iloc[shown].itertuples())
        a, b = int(suspect.a), int(suspect.b)
        verdicts.ask_about_suspect(view, a, b, suspect.kind, review.facts(suspect), links, queue.note_undo)
    with st.container(key="optional-contradictions"):
        verdicts.show_contradictions(view)
    verdicts.list_verdicts(view, queue.note_undo)
