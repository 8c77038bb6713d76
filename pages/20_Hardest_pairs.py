"""A gallery of an epoch's pairs, hardest first."""

import streamlit as st

from miner.dashboard.queries.pairs import LISTS, Filters, filter_pairs, list_pairs, pairs_csv, with_facts
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.gallery import gallery
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import caption, empty_state, pager
from miner.dashboard.views.missing import explain_missing_snapshot

PER_PAGE = 24
HOW_TO_READ = {
    "different": "The epoch's different pairs, lowest cost first. Rank 1 is the left image's nearest impostor.",
    "matching": "The epoch's matching pairs, highest cost first. Rank 1 means that no impostor is closer.",
    "matrix": "Every image with its nearest impostors, whether chosen or not, lowest cost first.",
}

with run_page("Hardest pairs", "The pairs that the model finds most confusing.") as view:
    epoch_picker(view)
    with st.container(horizontal=True, vertical_alignment="center"):
        which = url.switch("Pairs", "list", LISTS, resets=("page",))
        identity = url.search("Identity", "name", resets=("page",))
        file = url.search("File name", "file", resets=("page",))
        cost = 0, 1
        download = st.empty()
    pairs = list_pairs(view, which)
    if pairs is None and which == "matrix":
        explain_missing_snapshot(view)
    if pairs is None:
        empty_state(
            "No pairs chosen yet", "This run has costs but no epoch so far. Whole matrix shows its hardest pairs."
        )
    pairs = filter_pairs(pairs, view.images, Filters(identity, file, cost))
    kind = "matching" if which == "matching" else "different"
    download.download_button(
        "CSV",
        lambda: pairs_csv(view, pairs, kind),
        f"{which}-pairs-epoch-{view.epoch}.csv",
        "text/csv",
        on_click="ignore",
        icon=":material/download:",
    )
    if pairs.empty:
        empty_state("No pair passes the filters", "Clear the identity or the file name, or widen the costs.")

    shown, links = pager("page", len(pairs), PER_PAGE, keys=True)
    clickable("gallery", join(links, gallery(view, with_facts(view, pairs.iloc[shown], kind)), links))
    caption(HOW_TO_READ[which], " A mirrored pair is shown once. The arrow keys turn the page.")
    if view.refresh and not view.costs:
        caption("Ranks are left out, as this epoch's snapshot was thinned away to save disk, or is damaged.")
