"""Whether mining helps: this run against a control, or against any others."""

import streamlit as st

from miner.dashboard.shell import live
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.widgets import empty_state, finding
from miner.dashboard.views import compare

with run_page("Compare", "Is mining helping? Train a control on random pairs, and see.") as view:
    if view.status.audit:
        empty_state("Nothing to compare", "This run was made from embeddings, so it has no training to compare.")
    verdicts = st.container(gap="xxsmall", key="optional-verdicts")
    with st.container(horizontal=True, vertical_alignment="bottom"):
        others = compare.pick_others(view)
        axis = url.switch("Horizontal axis", "by", compare.AXES)
        compare.fork_button(view)
    if not others:
        with verdicts:
            finding("No control has been compared yet, and only a control shows what mining does to the scores.")
        control = "Run your loop again on random pairs" if view.status.own_loop else "Fork a control from this run"
        empty_state("Nothing to compare yet", f"{control}, or choose other runs above.")
    live.follow(others)
    with verdicts:
        compare.show_verdicts(view, others)
    compare.show_states([view, *others])
    compare.show_curves([view, *others], axis)
    compare.show_settings([view, *others])
