"""Steering a running miner."""

import sqlite3
import time

from miner.errors import InputError
from miner.names import MODES
from miner.runs.events import add_event
from miner.runs.run import Run, RunError, insert, update
from miner.runs.status import STATUS_ROW, read_status

# Each command, and what its acknowledgement promises.
COMMANDS = {
    "refresh": "Costs will be refreshed before the next epoch.",
    "lap": "Pairs will be mined by linear assignment from the next epoch.",
    "random": "Pairs will be random from the next epoch.",
    "hardness": "Hardness will be {value:g} from the next epoch.",
    "pause": "Paused.",
    "unpause": "Continuing.",
    "stop": "Stopping. Finished epochs are kept.",
}
PATIENCE_SECONDS = 20.0
_UNANSWERED = "SELECT id, name, value FROM commands WHERE acknowledged_at IS NULL ORDER BY id"


def send(run: Run, name: str, value: float | None = None) -> str:
    """Send a command, wait until the miner has acknowledged it, and return what will happen."""
    if name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. The commands are {', '.join(COMMANDS)}.")
    if name == "hardness" and (value is None or not 0 <= value <= 1):
        raise InputError("The hardness command needs a number from 0 to 1.")
    if name != "hardness" and value is not None:
        raise InputError(f"The {name} command takes no value.")
    if not read_status(run).active:
        raise _not_applied(run, name)
    with run.transaction() as database:
        command = insert(database, "commands", name=name, value=value, sent_at=time.time())
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not run.query("SELECT 1 FROM commands WHERE id = ? AND acknowledged_at", command):
        if (time.monotonic() > deadline or not read_status(run).active) and _withdraw(run, command):
            raise _not_applied(run, name)
        time.sleep(0.02)
    return COMMANDS[name].format(value=value)


def has_unanswered(run: Run) -> bool:
    return bool(run.query(_UNANSWERED))


def acknowledge(database: sqlite3.Connection) -> list[str]:
    """Store what the unanswered commands ask for the next epoch, and return their names in order."""
    commands = database.execute(_UNANSWERED).fetchall()
    for command, name, value in commands:
        if name == "refresh":
            update(database, "status", STATUS_ROW, refresh_requested=True)
        elif name == "hardness":
            update(database, "status", STATUS_ROW, hardness=value, hardness_set_by="command")
        elif name in MODES:
            update(database, "status", STATUS_ROW, mode=name, mode_set_by="command")
        update(database, "commands", command, acknowledged_at=time.time())
        add_event(database, "command", COMMANDS[name].format(value=value))
    return [name for _, name, _ in commands]


def _withdraw(run: Run, command: int) -> bool:
    """Take a command back, so that no later miner obeys it. False if it has been acknowledged after all."""
    with run.transaction() as database:
        database.execute("DELETE FROM commands WHERE id = ? AND acknowledged_at IS NULL", (command,))
        return database.execute("SELECT 1 FROM commands WHERE id = ?", (command,)).fetchone() is None


def _not_applied(run: Run, name: str) -> RunError:
    status = read_status(run)
    cause = "does not answer" if status.active else f"is not running (the run is {status.state})"
    return RunError(f"The miner of {run.folder} {cause}, so {name!r} was not applied.")
