"""The likeliest identities of the user's photos."""

import streamlit as st

from miner.dashboard.queries.identify import has_model
from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import caption, empty_state, finding, pager
from miner.dashboard.views import identify

PER_PAGE = 10

with run_page("Identify", "Find out which known individual a new photo shows.") as view:
    if view.status.audit:
        empty_state("No model here", "This run was made from embeddings, so it has no model.")
    if view.status.own_loop:
        empty_state("No model here", "This run was recorded from your own loop, which keeps its own model.")
    if not has_model(view):
        empty_state("No model yet", "Photos can be identified once this run has finished an epoch.")
    session = identify.tab_session()
    summary = st.container(gap="xxsmall", key="optional-summary")
    key = session.uploader_key
    st.file_uploader("Add photos", accept_multiple_files=True, key=key, on_change=session.add_uploads, args=(key,))
    if not session.photos:
        with summary:
            finding("No photo has been added yet.")
        empty_state("Drop photos above", "Crop them as the training images were. They stay on this machine.")

    toolbar = st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall")
    with toolbar:
        side = identify.side_switch(view)
        actions.button("Clear photos", "clear-photos", session.clear, icon=":material/close:")
    matches = None
    with summary, explained("The photos cannot be matched."):
        matches = session.matches(view, side)
        finding(identify.summary(matches))
        caption(identify.explanation(matches))
    if matches:
        with toolbar:
            actions.download_button("CSV", "matches", "matches.csv", matches.to_csv)
        with st.container(gap="xsmall", key="optional-model"):
            identify.show_model_notices(view, session, matches)
        shown, links = pager("page", len(matches.table), PER_PAGE, keys=True)
        clickable("matches", join(identify.match_rows(view, matches, shown), links))
    else:
        actions.button("Try again", "match-again", session.match_again)
