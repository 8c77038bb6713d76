"""Creating training runs, and starting miners that outlive their starter."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path

import psutil

from miner.data.options import DEMO, DataOptions
from miner.data.words import count_of
from miner.errors import InputError
from miner.mining.hardness import DEFAULT_HARDNESS
from miner.runs.run import STARTUP_SECONDS, Run, RunError
from miner.runs.session import Session
from miner.runs.settings import Settings, read_settings, write_settings
from miner.runs.status import Status, read_status, update_status

NICENESS = 10
COMMAND = (sys.executable, "-m", "miner")
COMMAND_FOLDER = Path(__file__).parents[2]  # from here it finds the package in a clone that is not installed


def create_run(folder: str | Path, settings: Settings, in_force: Settings | None = None) -> Run:
    """`in_force` adds automatic choices that the run is to keep."""
    chosen = in_force or settings
    run = Run.create(
        folder,
        synthetic=settings.data == DEMO,
        epochs_planned=chosen.epochs,
        mode=chosen.mode,
        hardness=DEFAULT_HARDNESS if chosen.hardness is None else chosen.hardness,
    )
    write_settings(run.settings_file, settings.anchored(Path.cwd()), in_force)
    return run


def with_options_of_init(settings: Settings, given: Collection[str] = ()) -> Settings:
    """With the `--init` run's box margin and, on the same data, its way of reading it, unless others are `given`."""
    settings = settings.anchored(Path.cwd())
    if not settings.init or not (file := Run.open(settings.init).settings_file).exists():
        return settings
    earlier = read_settings(file)
    same_data = os.path.realpath(earlier.data) == os.path.realpath(settings.data)
    options = [option for option in fields(DataOptions) if same_data or option.name == "box_margin"]
    unset = (option.name for option in options if getattr(settings, option.name) == option.default)
    return replace(settings, **{name: getattr(earlier, name) for name in unset if name not in given})


def start_detached(folder: str | Path, settings: Settings) -> Run:
    run = create_run(folder, with_options_of_init(settings))
    spawn_miner(run)
    return run


def resume_detached(run: Run, epochs: int | None = None) -> None:
    """Continue a run, up to `epochs` in all."""
    status = read_status(run)
    if status.active:
        raise RunError(f"{run.folder} is already {status.state}.")
    check_resumable(run, status, epochs)
    update_status(run, state="starting", task="Starting", error="", alive_until=time.time() + STARTUP_SECONDS)
    spawn_miner(run, *([] if epochs is None else ["--epochs", str(epochs)]))


def check_resumable(run: Run, status: Status, epochs: int | None) -> None:
    if status.audit:
        raise RunError(f"{run.folder} was made from embeddings, so it has no model to train.")
    if status.own_loop:
        raise RunError(f"{run.folder} was recorded from your own loop, so only that loop can continue it.")
    if status.state == "finished" if epochs is None else epochs <= status.epochs_done:
        raise RunError(
            f"{run.folder} has already done {count_of(status.epochs_done, 'epoch')}. "
            "To train more, give --epochs a larger total."
        )
    replace(read_settings(run.settings_file), epochs=epochs)  # checks the file, and the number's range


@contextmanager
def planning_epochs(session: Session, epochs: int | None) -> Iterator[None]:
    """Store a resume's new total at once, so that it outlasts an early stop. A refused resume takes it back."""
    run = session.run
    typed, in_force = read_settings(run.settings_file, automatic=False), read_settings(run.settings_file)
    planned = read_status(run).epochs_planned
    if epochs is not None:
        write_settings(run.settings_file, replace(typed, epochs=epochs, minutes=None), replace(in_force, minutes=None))
        update_status(run, epochs_planned=epochs)
    try:
        yield
    except InputError:
        if epochs is not None and not session.started:
            write_settings(run.settings_file, typed, in_force)
            update_status(run, epochs_planned=planned)
        raise


def spawn_miner(run: Run, *flags: str) -> None:
    # Its own session, or on Windows its own console and group, keeps the starter's Ctrl-C away from it.
    if sys.platform == "win32":
        creation_flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        creation_flags = 0
    with run.log_file.open("ab") as log:
        miner = subprocess.Popen(
            [*COMMAND, "resume", str(run.folder), *flags],
            cwd=COMMAND_FOLDER,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
            creationflags=creation_flags,
        )
    threading.Thread(target=miner.wait, daemon=True).start()  # leaves no zombie
    _lower_priority(miner.pid)


def _lower_priority(pid: int) -> None:
    """Let the dashboard and the browser go first. The miner still gets all the CPU that they leave."""
    with suppress(psutil.Error, OSError):
        psutil.Process(pid).nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", NICENESS))
        # Linux shares the CPU between sessions first, and the miner has a session of its own.
        if (session := Path(f"/proc/{pid}/autogroup")).exists():
            session.write_text(str(NICENESS))
