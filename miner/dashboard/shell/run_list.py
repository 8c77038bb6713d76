"""Which run is shown, the demo that a first visit starts, and deleting a run."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.errors import attempt, cause
from miner.dashboard.ui import url
from miner.dashboard.ui.widgets import caption
from miner.data.options import DEMO
from miner.runs.launch import start_detached
from miner.runs.run import Run, RunError, list_runs, runs_folder
from miner.runs.settings import Settings
from miner.runs.status import Status, is_locked, read_status

DEMO_EPOCHS = 12
# Its presence in the runs folder means that an empty list of runs is no first visit.
WELCOMED = ".welcomed"


@dataclass(frozen=True)
class Selection:
    names: tuple[str, ...]
    name: str
    view: RunView | None = None
    problem: tuple[str, str] = ("", "")  # why there is no view: a title, and what to do


def read_selection(name: str) -> Selection:
    """The named run or, with no name, the most recently active one that opens."""
    folders = {folder.name: folder for folder in list_runs(runs_folder())}
    names = tuple(sorted(folders))
    if name and name not in folders:
        where = f"{runs_folder()} holds no run called “{name}”. It may have been deleted or moved."
        return Selection(names, name, problem=("This run is gone", where))
    selection = Selection(names, "", problem=("No runs yet", f"Runs in {runs_folder()} appear here by themselves."))
    for candidate in [name] if name else folders:
        try:
            run = Run.open(folders[candidate])
            return Selection(names, candidate, RunView(run, read_status(run), *url.numbers("epoch", 1) or ()))
        except Exception as error:  # one broken run must not hide the others
            selection = Selection(names, candidate, problem=("This run cannot be opened", cause(error)))
    return selection


def select_run(*, start_demo: bool) -> Selection:
    selection = read_selection(url.text("run"))
    if start_demo and not selection.names and not selection.name:
        try:
            if start_first_demo():
                selection = read_selection(DEMO)
        except (OSError, RunError) as error:
            return Selection((), "", problem=("The demo cannot start", str(error)))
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


def run_picker(selection: Selection) -> None:
    if not selection.names:
        return
    key = f"run-{selection.name}"
    st.selectbox(
        "Run",
        selection.names,
        selection.names.index(selection.name) if selection.name in selection.names else None,
        key=key,
        on_change=url.on_new_value(key, selection.name, lambda name: st.query_params.from_dict({"run": name or ""})),
        placeholder="Choose a run",
        label_visibility="collapsed",
    )


def delete_button(run: Run, status: Status | None) -> None:
    """Asks before it deletes. A run that cannot be opened has no status."""
    blocked = "Stop the run first." if status and status.active else None
    key = f"delete-{status.uid if status else run.name}"
    with st.popover("Delete run", icon=":material/delete:", disabled=bool(blocked), help=blocked, key=key):
        caption(f"Delete “{run.name}” with its checkpoints and records? Your images are not touched.")
        st.button("Delete for good", type="primary", on_click=attempt, args=(partial(delete_run, run, status),))


def delete_run(run: Run, drawn: Status | None) -> str:
    now = (view := read_selection(run.name).view) and view.status
    if is_locked(run) or (now and (now.active or not drawn or now.uid != drawn.uid)):
        raise RunError(f"{run.name} has been started again since this page was drawn, so it was not deleted.")
    with suppress(OSError):
        (runs_folder() / WELCOMED).touch()
    run.delete()
    st.query_params.clear()
    return "The run was deleted."
