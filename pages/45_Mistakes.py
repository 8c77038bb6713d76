"""The validation images that the model gets wrong, and what they have in common."""

import streamlit as st

from miner.dashboard.queries.mistakes import as_scored, changes, scored_epoch
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui.epochs import pick_epoch, require_mining
from miner.dashboard.ui.widgets import caption, finding, notice, stats
from miner.dashboard.views import mistake_list, mistake_scores, mistakes

with run_page("Mistakes", "The validation images whose closest match is someone else.", has_epoch_picker=True) as view:
    require_mining(view)
    epoch = scored_epoch(view)
    scored = as_scored(view, epoch)
    mistakes.require_validation(view)
    pick_epoch(epoch, 0, view.status.epochs_done, pinned=view.pinned is not None)
    outcome, with_distractors = mistakes.chosen_outcome(view, epoch)

    with st.container(gap=None):
        finding(mistakes.summary(epoch, outcome, with_distractors))
        caption(mistakes.how_to_read(outcome))
    with st.container(key="optional-lacks"):
        if outcome.details is None:
            notice("info", "No ranks for this epoch.", mistakes.FORMAT_1)
        reference = None
        with explained("These runs cannot be set side by side."):
            reference = mistakes.chosen_reference(scored, epoch, with_distractors)
    changed = changes(outcome.queries, reference and reference.queries)
    stats(*mistake_scores.tiles(scored, outcome, with_distractors))

    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="filters"):
        listed = mistakes.choose_list(outcome, changed, reference)
        mistakes.reference_menu(view)
        mistakes.gallery_menu(view, epoch)
        listed &= mistakes.identity_filter(scored, outcome)
    with st.container(gap="xsmall"), explained():
        mistake_list.show_list(scored, outcome, listed, reference)

    mistake_scores.show_breakdown(scored, outcome, reference)
    mistake_scores.show_confusions(scored, outcome)
