"""Commands that start, steer and read runs."""

import ctypes
import json
import os
import platform
import signal
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from functools import wraps

from miner.cli.console import note, print_csv, progress_bar
from miner.data.words import count_of
from miner.errors import InputError
from miner.runs import commands
from miner.runs.run import Run, runs_folder
from miner.runs.settings import Settings, read_config
from miner.runs.status import read_scalars, read_status


def dashboard(arguments: Namespace) -> None:
    """Serve the dashboard."""
    from miner.dashboard.server import serve

    os.environ["PAIR_MINER_RUNS"] = str(arguments.runs.absolute() if arguments.runs else runs_folder())
    serve([] if arguments.port is None else ["--server.port", str(arguments.port)])


def _on_rank_zero(action: Callable[[Namespace], None]) -> Callable[[Namespace], None]:
    """Under torchrun, the other ranks leave the command line and the run to rank 0."""

    @wraps(action)
    def by_rank(arguments: Namespace) -> None:
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK") == "0":
            return action(arguments)
        from miner.training.entry import train_beside_rank_zero

        return train_beside_rank_zero()

    return by_rank


@_on_rank_zero
def train(arguments: Namespace) -> None:
    """Train a new run in the foreground."""
    from miner.runs.launch import create_run, with_options_of_init

    if arguments.data is None and arguments.config is None:
        raise InputError("train needs DATA: demo, an image folder or a label file.")
    flags = {setting.name: getattr(arguments, setting.name) for setting in fields(Settings)}
    flags = {name: value for name, value in flags.items() if value is not None}
    settings = read_config(arguments.config, flags) if arguments.config else Settings(**flags)
    _train_new(create_run(arguments.run, with_options_of_init(settings, given=flags)))


@_on_rank_zero
def resume(arguments: Namespace) -> None:
    """Continue a stopped, crashed or finished run."""
    from miner.runs.launch import check_resumable

    run = Run.open(arguments.run)
    check_resumable(run, read_status(run), arguments.epochs)
    _train(run, arguments.epochs)


def fork(arguments: Namespace) -> None:
    """Train a control run from a run's checkpoint, with random pairs or at another hardness."""
    from miner.cli.destinations import Inputs
    from miner.runs import forks

    run = Run.open(arguments.run)
    Inputs([run]).protect(arguments.output)
    _train_new(forks.fork(run, arguments.output, arguments.hardness, arguments.epochs))


def compare(arguments: Namespace) -> None:
    """Say how two runs' validation scores differ, and how sure that is."""
    from miner.scoring import comparison

    print(comparison.compare(Run.open(arguments.run), Run.open(arguments.other)).sentence())


def send(arguments: Namespace) -> None:
    """Steer a running miner, as the dashboard's buttons do."""
    print(commands.send(Run.open(arguments.run), arguments.command, arguments.value))


def status(arguments: Namespace) -> None:
    """Say what a run's miner is doing."""
    run = Run.open(arguments.run)
    now = read_status(run)
    scalars = read_scalars(run, now.epochs_done)
    if arguments.json:
        print(json.dumps(asdict(now) | {"scalars": scalars}, indent=2))
        return
    facts = {
        "state": now.state + (f": {now.error}" if now.state == "failed" else ""),
        "resume refused": "" if now.state == "failed" else now.error,
        "doing": now.task + (f" ({now.task_done:,} of {now.task_total:,})" if now.task_total else ""),
        "data": "synthetic" if now.synthetic else "",
        "epochs": f"{now.epochs_done}" + (f" of {now.epochs_planned}" if now.epochs_planned else ""),
        "mode": now.mode + (f", hardness {now.hardness:g}" if now.mode == "lap" else ""),
        "refreshes": str(now.refreshes),
        "device": now.device + (f". {now.device_note}" if now.device_note else ""),
        **{name: f"{value:.4f}" for name, value in scalars.items()},
        "validation": now.validation,
    }
    if not now.active:
        del facts["doing"]
    width = max(map(len, facts)) + 1
    print("\n".join(f"{name:<{width}} {value}" for name, value in facts.items() if value))


def pairs(arguments: Namespace) -> None:
    """Print an epoch's pairs as CSV."""
    from miner.runs.pair_table import pair_table
    from miner.spreadsheets import to_csv

    print_csv(to_csv(pair_table(Run.open(arguments.run), arguments.epoch)))


def _train_new(run: Run) -> None:
    def work_done() -> tuple[int, int]:
        now = read_status(run)
        return now.refreshes, now.epochs_mined

    copied = work_done()
    try:
        _train(run)
    except InputError:
        if run.database_file.exists() and work_done() == copied:
            run.delete()  # it holds nothing of its own, and would be in the way of the corrected command
        raise


def _train(run: Run, epochs: int | None = None) -> None:
    from miner.runs.launch import planning_epochs
    from miner.runs.session import Session

    with (
        progress_bar() as bar,
        Session(run, bar, lambda line: note([line])) as session,
        _stopping_on_signals(session.stop),
        planning_epochs(session, epochs),
    ):
        session.progress("Loading PyTorch")
        _reuse_freed_memory()
        from miner.training.entry import train_run

        train_run(session)
    ended = read_status(run)
    best = f" The best checkpoint is epoch {ended.best_epoch}." if ended.best_epoch else ""
    print(f"{run.folder} is {ended.state} after {count_of(ended.epochs_done, 'epoch')}.{best}")


def _reuse_freed_memory() -> None:
    """glibc hands each step's activations back to the system, and the next step pays page faults to get them again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # as in malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**25)
        libc.mallopt(trim_threshold, 2**29)


@contextmanager
def _stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM act as the stop command. A second one ends the process at once."""

    def handle(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stop()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
