"""A miner's hold on a run: the lock, the heartbeat and the answers to commands."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from miner.errors import InputError, describe
from miner.progress import Progress, silent
from miner.runs.commands import acknowledge, has_unanswered
from miner.runs.events import Kind, add_event, report
from miner.runs.run import Run, RunError, update
from miner.runs.status import STATUS_ROW, State, read_status

POLL_SECONDS = 0.1
HEARTBEAT_SECONDS = 1.0
HEARTBEAT_VALID_SECONDS = 3.0


class Stopped(Exception):
    """Unwinds the miner's work after a stop command."""


class Session:
    """While entered, this process is the run's only miner. Leaving records how the work ended."""

    def __init__(self, run: Run, watcher: Progress = silent, echo: Callable[[str], None] | None = None) -> None:
        """`watcher` is told the miner's progress, and `echo` gets each line for the terminal."""
        self.run = run
        self.echo = echo or (lambda line: None)
        self.started = False  # set once the data is read and the network is built
        self.cleanups = ExitStack()  # for work in the background, which ends before the run is let go
        self._watcher = watcher
        self._lock = FileLock(run.lock_file, thread_local=False)
        self._heartbeat = threading.Thread(target=self._poll, name="pair-miner-heartbeat", daemon=True)
        self._leaving = threading.Event()
        self._task = ("Starting", 0, 0)
        self._paused = False
        self._stopping = False
        self._paused_seconds = 0.0
        self._heartbeat_error: RunError | None = None

    def __enter__(self) -> Self:
        try:
            self._lock.acquire(timeout=1)  # a reader may be testing the lock
        except Timeout:
            raise RunError(f"Another miner is already working on {self.run.folder}.") from None
        except OSError as error:
            raise RunError(f"Cannot write to {self.run.folder}: {error.strerror}.") from error
        try:
            with self.run.transaction() as database:
                update(database, "status", STATUS_ROW, error="")
                self._write_heartbeat(database)
        except RunError:
            self._lock.release()
            raise
        self._heartbeat.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self._leaving.set()
        self._heartbeat.join()
        try:
            self.cleanups.close()
            if error is None:
                self._end("finished")
            elif isinstance(error, Stopped | KeyboardInterrupt):
                self._end("stopped")
            else:
                with suppress(RunError):  # the run's own disk may be what failed
                    self._end(self._state_after(error), describe(error))
        finally:
            self._lock.release()
        return isinstance(error, Stopped)

    def stop(self) -> None:
        """Ask for a stop from within this process. Safe in a signal handler."""
        self._stopping = True

    @property
    def interrupted(self) -> bool:
        """Whether a pause or a stop is in force. For other threads, as `check_interrupt` is the main one's."""
        return self._paused or self._stopping

    def progress(self, task: str, done: int = 0, total: int = 0) -> None:
        """Say what the miner is doing. This is also where it pauses and stops."""
        self._task = (task, done, total)
        self._watcher(task, done, total)
        self.check_interrupt()

    def check_interrupt(self) -> None:
        """Wait out a pause, and raise `Stopped` after a stop."""
        while self._paused and not (self._stopping or self._heartbeat_error):
            before = time.perf_counter()
            time.sleep(POLL_SECONDS)
            self._paused_seconds += time.perf_counter() - before
        if self._heartbeat_error:
            raise self._heartbeat_error
        if self._stopping:
            raise Stopped

    def clock(self) -> float:
        """Seconds on a clock that stands still during pauses."""
        return time.perf_counter() - self._paused_seconds

    def report(self, kind: Kind, text: str) -> None:
        """Add an event to the run, and show it in the terminal."""
        report(self.run, kind, text)
        self.echo(text)

    def _poll(self) -> None:
        last_heartbeat = time.monotonic()
        try:
            while not self._leaving.wait(POLL_SECONDS):
                if time.monotonic() - last_heartbeat >= HEARTBEAT_SECONDS or has_unanswered(self.run):
                    with self.run.transaction() as database:
                        for command in acknowledge(database):
                            self._paused = {"pause": True, "unpause": False}.get(command, self._paused)
                            if command == "stop":
                                self.stop()
                        self._write_heartbeat(database)
                    last_heartbeat = time.monotonic()
        except RunError as error:
            self._heartbeat_error = error

    def _write_heartbeat(self, database: sqlite3.Connection) -> None:
        task, done, total = self._task
        working = "running" if self.started else "starting"
        update(
            database,
            "status",
            STATUS_ROW,
            state="stopping" if self._stopping else "paused" if self._paused else working,
            alive_until=time.time() + HEARTBEAT_VALID_SECONDS,
            task=task,
            task_done=done,
            task_total=total,
        )

    def _state_after(self, error: BaseException) -> State:
        """A resume that is refused leaves a run as good as it was."""
        status = read_status(self.run)
        if self.started or not isinstance(error, InputError) or not (status.refreshes or status.epochs_done):
            return "failed"
        return "finished" if status.epochs_done == status.epochs_planned else "stopped"

    def _end(self, state: State, error: str = "") -> None:
        with self.run.transaction() as database:
            update(database, "status", STATUS_ROW, state=state, error=error, task="", task_done=0, task_total=0)
            add_event(database, "error" if error else "state", error or f"{state.capitalize()}.")
