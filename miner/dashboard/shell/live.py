"""Keeping a page current: a small fragment polls the run, and the page is redrawn only when there is news."""

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.run_list import Selection, read_selection
from miner.dashboard.ui import wording
from miner.dashboard.ui.markup import Html, tag
from miner.data.words import count_of
from miner.runs.status import Status

ACTIVE_POLL_SECONDS = 1.5
RESTING_POLL_SECONDS = 3.0


def watch(drawn: Selection, *, redraw_on_records: bool) -> None:
    """Show the miner's state, and keep it and the page up to date."""
    news = _news(drawn, redraw_on_records)
    unshown = [drawn]

    @st.fragment(run_every=ACTIVE_POLL_SECONDS if drawn.view and drawn.view.status.active else RESTING_POLL_SECONDS)
    def poll() -> None:
        now = unshown.pop() if unshown else read_selection(drawn.name)
        if _news(now, redraw_on_records) != news:
            st.rerun()
        if now.view:
            st.html(state_card(now.view.status))

    poll()


def show_progress(view: RunView) -> None:
    """The miner's state once more, for a page that has nothing else to show yet."""

    @st.fragment(run_every=ACTIVE_POLL_SECONDS)
    def poll() -> None:
        if now := read_selection(view.run.name).view:
            st.html(state_card(now.status))

    poll()


def follow(others: list[RunView]) -> None:
    """Redraw the page when other runs that it shows have news."""

    @st.fragment(run_every=RESTING_POLL_SECONDS)
    def poll() -> None:
        for drawn in others:
            now = read_selection(drawn.run.name).view
            if now is None or now.version != drawn.version:
                st.rerun()

    poll()


def state_card(status: Status) -> Html:
    planned = status.epochs_planned
    epochs = (
        f"{status.epochs_done:,} of {count_of(planned, 'epoch')}" if planned else count_of(status.epochs_done, "epoch")
    )
    doing = status.task if status.active else wording.mining(status.mode, status.hardness)
    if status.active:
        share = status.task_done / status.task_total if status.task_total else 0
    else:
        share = min(1, status.epochs_done / (planned or status.epochs_done or 1))
    return tag(
        f"div.pm-state.pm-{status.state}",
        tag("div", tag("strong", status.state.capitalize()), tag("span", epochs)),
        tag("div.pm-progress", tag("div", style=f"width: {share:.0%}")),
        tag("div", tag("span", doing), tag("span", f"{share:.0%}" if status.active and status.task_total else "")),
    )


def _news(selection: Selection, records: bool) -> tuple[object, ...]:
    """All that a page shows, apart from the progress of the miner's task."""
    if selection.view is None:
        return selection.names, selection.problem
    status = selection.view.status
    controls = status.uid, status.state, status.mode, status.hardness, status.refresh_requested
    return selection.names, controls, records and selection.view.version
