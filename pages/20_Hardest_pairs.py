"""A gallery of an epoch's pairs, hardest first."""

from functools import partial

import streamlit as st

from miner.dashboard.queries.pairs import filter_pairs, list_pairs, with_facts
from miner.dashboard.shell.actions import download_button
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.gallery import COST_HELP, FACTS_HELP, gallery
from miner.dashboard.ui.markup import join
from miner.dashboard.ui.widgets import caption, empty_state, finding, pager, tooltip
from miner.dashboard.views import hardest_pairs
from miner.dashboard.views.mining_effect import show_mining_effect
from miner.dashboard.views.missing import explain_missing_snapshot

PER_PAGE = 24

with run_page("Hardest pairs", "The pairs that the model finds most confusing.", has_epoch_picker=True) as view:
    epoch_picker(view)
    summary = st.container(gap=None)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="filters"):
        which = url.switch("Pairs", "list", hardest_pairs.LISTS, resets=("page",))
        filters = hardest_pairs.show_filters(view)
        pairs, kind = list_pairs(view, which), "matching" if which == "matching" else "different"
        if pairs is not None:
            found = filter_pairs(pairs, view.images, filters)
            make_file = partial(hardest_pairs.pairs_file, view, found, kind)
            download_button("CSV", "pairs-csv", f"{which}-pairs-epoch-{view.epoch}.csv", make_file)
    if pairs is None and which == "matrix":
        explain_missing_snapshot(view)
    if pairs is None:
        empty_state("No pairs chosen yet", "This run has costs but no epoch. “Closest overall” has its hardest pairs.")
    with summary:
        finding(hardest_pairs.summary(view, which, pairs))
        caption(hardest_pairs.how_to_read(view, which), tooltip(f"{COST_HELP} {FACTS_HELP} Arrow keys turn the page."))
    if which == "different":
        with st.container(key="optional-effect"), explained():
            show_mining_effect(view)
    if found.empty:
        hardest_pairs.explain_no_pairs(view, filters)

    shown, links = pager("page", len(found), PER_PAGE, keys=True)
    cards = gallery(view, with_facts(view, found.iloc[shown], kind, as_in_matrix=which == "matrix"))
    clickable("gallery", join(links, cards, links))
