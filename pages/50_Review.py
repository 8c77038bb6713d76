"""Likely label errors, one at a time, with the verdicts so far."""

import streamlit as st

from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.epochs import require_mining
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import caption, empty_state, pager, stats
from miner.dashboard.views import review
from miner.dashboard.views.details import is_open, pair_sides
from miner.dashboard.views.verdicts import list_verdicts, show_contradictions, verdict_row

with run_page("Review", "Labels that the model doubts. Say what you see, and the miner will listen.") as view:
    require_mining(view)
    if not view.status.refreshes:
        empty_state("No embeddings yet", "Suspects come with the run's first refresh.")
    suspects, refresh = review.open_suspects(view)
    stats(*review.counts(suspects))
    with st.container(horizontal=True, vertical_alignment="center"):
        kind = url.switch("Suspects", "kind", review.LISTS, ("suspect",))
        st.space("stretch")
        newer = view.status.refreshes > refresh
        st.button("Look again", on_click=review.look_again, type="primary" if newer else "secondary")
        st.download_button(
            "Corrected labels",
            lambda: review.labels_csv(view),
            "corrected-labels.csv",
            "text/csv",
            on_click="ignore",
            icon=":material/download:",
        )
    with st.container(gap="small"), explained():
        show_contradictions(view)
        suspects = suspects if kind == "all" else suspects[suspects["kind"] == kind]
        if suspects.empty:
            empty_state("No suspects here", "Try another kind, or look again after more training.")
        shown, links = pager("suspect", len(suspects), 1, keys=True)
        suspect = next(suspects.iloc[shown].itertuples())
        a, b = int(suspect.a), int(suspect.b)
        st.html(tag("p.pm-summary", tag("b", review.QUESTIONS[suspect.kind]), review.facts(view.corrected, suspect)))
        verdict_row(view, a, b, "review", suggested=review.SUGGESTED_KEYS[suspect.kind], keys=not is_open())
        clickable("suspect", pair_sides(view.corrected, a, b))
        clickable("suspect-pages", links)
        caption(
            f"Likeliest first, on the evidence up to refresh {refresh}. The arrow keys skip a suspect.",
            " The model has trained on since: Look again takes that in." * newer,
        )
    list_verdicts(view)
