"""The runs in the runs folder, and the one that is shown."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from miner.dashboard.queries.run_view import RunView
from miner.runs.run import Run, RunError, list_runs, runs_folder
from miner.runs.status import Status, read_status

UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Selection:
    states: dict[str, str]  # of every run, by name
    name: str
    view: RunView | None = None
    problem: tuple[str, str] = ("", "")  # why there is no view: a title, and what to do


def read_selection(name: str, pinned_epoch: int | None = None) -> Selection:
    """The named run or, with no name, the most recently active one that opens."""
    folders = {folder.name: folder for folder in list_runs(runs_folder())}
    states = {listed: _state(folders[listed]) for listed in sorted(folders)}
    if name and name not in folders:
        where = f"{runs_folder()} holds no run called “{name}”. It may have been deleted or moved."
        return Selection(states, name, problem=("This run is gone", where))
    selection = Selection(states, "", problem=("No runs yet", f"Runs in {runs_folder()} appear here by themselves."))
    for candidate in [name] if name else folders:
        try:
            run = Run.open(folders[candidate])
            return Selection(states, candidate, RunView(run, read_status(run), pinned_epoch))
        except (RunError, OSError) as error:  # one broken run must not hide the others
            selection = Selection(states, candidate, problem=("This run cannot be opened", str(error)))
    return selection


def _state(folder: Path) -> str:
    run = Run(folder)  # not opened, as that would migrate runs that nobody has asked to see
    try:
        status = _status_as_written(run, run.database_file.stat().st_mtime_ns)
        return read_status(run).state if status.active else status.state  # a killed miner writes nothing more
    except RunError, OSError:
        return UNREADABLE


@lru_cache(maxsize=4096)
def _status_as_written(run: Run, written: int) -> Status:
    return read_status(run)
