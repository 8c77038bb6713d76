"""Choosing a run, the demo that a first visit starts, and deleting a run."""

from contextlib import suppress
from functools import partial
from urllib.parse import urlencode

import streamlit as st

from miner.dashboard.queries.selection import Selection, read_selection
from miner.dashboard.shell import actions
from miner.dashboard.ui import url
from miner.dashboard.ui.callbacks import change_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import Html, tag
from miner.dashboard.ui.widgets import notice
from miner.data.options import DEMO
from miner.runs.launch import start_detached
from miner.runs.run import Run, RunError, runs_folder
from miner.runs.settings import Settings
from miner.runs.status import Status, is_locked

DEMO_EPOCHS = 12
# Its presence in the runs folder means that an empty list of runs is no first visit.
WELCOMED = ".welcomed"


def select_run(*, start_demo: bool) -> Selection:
    selection = read_selection(url.text("run"), *url.numbers("epoch", 1) or ())
    if start_demo and not selection.states and not selection.name:
        try:
            if start_first_demo():
                selection = read_selection(DEMO)
        except (OSError, RunError) as error:
            return Selection({}, "", problem=("The demo cannot start", str(error)))
    url.update(run=selection.name)
    return selection


def start_first_demo() -> bool:
    """Start the demo, unless this runs folder has had its first visit. Of two tabs, one makes the marker."""
    runs_folder().mkdir(parents=True, exist_ok=True)
    try:
        (runs_folder() / WELCOMED).touch(exist_ok=False)
    except FileExistsError:
        return False
    start_detached(runs_folder() / DEMO, Settings(epochs=DEMO_EPOCHS))
    return True


def run_label(name: str, state: str) -> Html:
    return tag(f"span.pm-run.pm-{state}", tag("span", name), tag("small", state.capitalize()))


def run_picker(selection: Selection) -> None:
    rows = (
        tag(
            "a",
            run_label(name, state),
            href=f"?{urlencode({'run': name})}",
            aria_current=name == selection.name and "true",
        )
        for name, state in selection.states.items()
    )
    shown = selection.name if selection.name in selection.states else "Choose a run"
    clickable("run-picker", url.menu("Run", shown, rows) if selection.states else Html())


def delete_button(run: Run, status: Status | None) -> None:
    """Asks before it deletes. A run that cannot be opened has no status."""
    asking = st.session_state.setdefault("asked-to-delete", set())
    which = status.uid if status else run.name
    if (active := bool(status and status.active)) or which not in asking:
        hint = "Stop the run first." if active else None
        ask = partial(asking.add, which)
        actions.button("Delete run", "ask-delete", ask, icon=":material/delete:", disabled=active, help=hint)
        return

    def delete() -> str:
        asking.discard(which)
        return delete_run(run, status)

    notice("advice", f"Delete “{run.name}”?", "Its checkpoints, records and verdicts go. Your images are not touched.")
    with st.container(horizontal=True):
        actions.button("Cancel", "cancel-delete", partial(asking.discard, which))
        actions.button("Delete for good", "delete", delete, type="primary")


def delete_run(run: Run, drawn: Status | None) -> str:
    now = (view := read_selection(run.name).view) and view.status
    if is_locked(run) or (now and (now.active or not drawn or now.uid != drawn.uid)):
        raise RunError(f"{run.name} has been started again since this page was drawn, so it was not deleted.")
    with suppress(OSError):
        (runs_folder() / WELCOMED).touch()
    run.delete()
    change_page(st.query_params.clear)
    return "The run was deleted."
