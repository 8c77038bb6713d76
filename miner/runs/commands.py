"""Steering a running miner."""

import time

from miner.errors import InputError
from miner.runs.run import Run, RunError, insert
from miner.runs.status import read_status

# Each command, and what its acknowledgement promises.
COMMANDS = {
    "refresh": "Costs will be refreshed before the next epoch.",
    "lap": "Pairs will be mined by linear assignment from the next epoch.",
    "random": "Pairs will be random from the next epoch.",
    "hardness": "Hardness will be {value:g} from the next epoch.",
    "pause": "Paused.",
    "unpause": "Going on.",
    "stop": "Stopping. Finished epochs are kept.",
}
PATIENCE_SECONDS = 20.0


def send(run: Run, name: str, value: float | None = None) -> str:
    """Send a command, wait until the miner has acknowledged it, and return what will happen."""
    if name not in COMMANDS:
        raise InputError(f"There is no command {name!r}. The commands are {', '.join(COMMANDS)}.")
    if name == "hardness" and (value is None or not 0 <= value <= 1):
        raise InputError("The hardness command needs a number from 0 to 1.")
    if name != "hardness" and value is not None:
        raise InputError(f"The {name} command takes no value.")
    if not read_status(run).active:
        raise _unheard(run, name)
    with run.transaction() as database:
        command = insert(database, "commands", name=name, value=value, sent_at=time.time())
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not run.query("SELECT 1 FROM commands WHERE id = ? AND acknowledged_at", command):
        if (time.monotonic() > deadline or not read_status(run).active) and _withdraw(run, command):
            raise _unheard(run, name)
        time.sleep(0.02)
    return COMMANDS[name].format(value=value)


def was_sent(run: Run, name: str) -> bool:
    return bool(run.query("SELECT 1 FROM commands WHERE name = ?", name))


def _withdraw(run: Run, command: int) -> bool:
    """Take a command back, so that no later miner obeys it. False if it has been acknowledged after all."""
    with run.transaction() as database:
        database.execute("DELETE FROM commands WHERE id = ? AND acknowledged_at IS NULL", (command,))
        return database.execute("SELECT 1 FROM commands WHERE id = ?", (command,)).fetchone() is None


def _unheard(run: Run, name: str) -> RunError:
    status = read_status(run)
    cause = "does not answer" if status.active else f"is not running (the run is {status.state})"
    return RunError(f"The miner of {run.folder} {cause}, so {name!r} was not applied.")
