"""The five likeliest identities of the user's photos."""

import streamlit as st

from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import caption, empty_state, pager
from miner.dashboard.views.identify import match_photos, match_rows
from miner.spreadsheets import to_csv

PER_PAGE = 10

with run_page("Identify", "Give it photos, and see who they most likely are.") as view:
    if view.status.own_loop:
        empty_state("No model here", "This run was recorded from your own loop, which keeps its own model.")
    uploads = st.file_uploader("Photos", accept_multiple_files=True, label_visibility="collapsed")
    if not uploads:
        empty_state("Drop photos above", "Crop them as the training images were. They stay on this machine.")
    asked = view.status.uid, view.status.labels_version, [upload.file_id for upload in uploads]
    if st.session_state.get("matched") != asked:
        with st.spinner("Matching. The first time, this embeds the whole gallery."):
            photos = [(upload.name, upload.getvalue()) for upload in uploads]
            st.session_state.update(matches=match_photos(view, photos), matched=asked)
    matches = st.session_state["matches"]

    shown, links = pager("page", len(matches.table), PER_PAGE, keys=True)
    clickable("matches", join(match_rows(view, matches, shown), links))
    caption(
        "Each photo, then its likeliest identities by their nearest image. A score of 1 is the same. ", matches.notes
    )
    st.download_button(
        "CSV", to_csv(matches.table), "matches.csv", "text/csv", on_click="ignore", icon=":material/download:"
    )
