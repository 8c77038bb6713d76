"""Keeping a page current. A small fragment polls the run, and marks the page as outdated when there is news.

The browser then asks for the redraw (see page.js). One that the server started could overtake what the user has
just chosen.
"""

import time
from collections.abc import Callable

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.selection import Selection, read_selection
from miner.dashboard.queries.time_left import seconds_left
from miner.dashboard.ui import wording
from miner.dashboard.ui.components import component
from miner.dashboard.ui.markup import Html, join, tag
from miner.data.words import count_of
from miner.runs.status import Status

ACTIVE_POLL_SECONDS = 1.5
RESTING_POLL_SECONDS = 3.0
OUTDATED = tag("span.pm-outdated", hidden="")


def redraw_when_outdated() -> None:
    component("page")(key="unseen-page", on_redraw_change=lambda: None)


def watch(drawn: Selection, *, redraw_on_records: bool) -> None:
    """Show the miner's state, and keep it and the page up to date."""
    active = drawn.view and drawn.view.status.active
    unshown = [drawn]

    def state() -> Html:
        now = unshown.pop() if unshown else read_selection(drawn.name)
        outdated = _shown(now, redraw_on_records) != _shown(drawn, redraw_on_records)
        return join(state_card(now.view.status) if now.view else None, OUTDATED if outdated else None)

    poll(state, ACTIVE_POLL_SECONDS if active else RESTING_POLL_SECONDS)


def follow(others: list[RunView]) -> None:
    """Redraw the page when other runs that it shows have news."""

    def is_current(drawn: RunView) -> bool:
        now = read_selection(drawn.run.name).view
        return now is not None and now.version == drawn.version

    with st.container(key="unseen-follow"):
        poll(lambda: Html() if all(map(is_current, others)) else OUTDATED, RESTING_POLL_SECONDS)


def show_task(view: RunView) -> None:
    """The progress of the miner's present task, for a page that has nothing else to show yet."""

    def task() -> Html:
        status = (read_selection(view.run.name).view or view).status
        bar = progress_bar(status.task, status.task_done, status.task_total)
        return tag(f"div.pm-state.pm-{status.state}", bar, _task(status))

    poll(task, ACTIVE_POLL_SECONDS)


def state_card(status: Status) -> Html:
    """Its bar is always the epochs done, of those planned."""
    done, planned = status.epochs_done, status.epochs_planned
    if status.state == "starting" and done and done == planned:  # the miner has yet to store the new total
        planned = None
    epochs = f"{done:,} of {count_of(planned, 'epoch')}" if planned else count_of(done, "epoch")
    return tag(
        f"div.pm-state.pm-{status.state}",
        tag("div", tag("strong", status.state.capitalize()), tag("span", epochs)),
        progress_bar("Epochs done", done, planned) if planned else None,
        _task(status) if status.active and status.state != "paused" else None,
    )


def poll(draw: Callable[[], Html], seconds: float) -> None:
    @st.fragment(run_every=seconds)
    def redraw() -> None:
        st.html(tag("div", draw()))

    redraw()


def progress_bar(label: str, done: int, total: int) -> Html:
    share = min(1, done / total) if total else 0
    filled = tag("div", style=f"width: {share:.0%}")
    return tag("div.pm-progress", filled, role="progressbar", aria_label=label, aria_valuenow=round(100 * share))


def _task(status: Status) -> Html:
    share = f": {status.task_done / status.task_total:.0%}" if status.task_total else ""
    seconds = seconds_left(status, time.monotonic())
    left = f": {wording.duration(round(seconds, -1))} left" if seconds and seconds > 15 else ""
    return tag("p", status.task, left or share, title=f"{status.task}{share}")


def _shown(selection: Selection, records: bool) -> tuple[object, ...]:
    """All that a page shows, apart from the progress of the miner's task."""
    if selection.view is None:
        return selection.states, selection.problem
    status = selection.view.status
    controls = status.uid, status.state, status.mode, status.hardness, status.refresh_requested, status.error
    return selection.states, controls, records and selection.view.version
