"""A miner's hold on a run: the lock, the heartbeat and the answers to commands."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from miner.errors import InputError
from miner.progress import Progress, silent
from miner.runs.commands import COMMANDS
from miner.runs.events import Kind, add_event
from miner.runs.run import Run, RunError, update
from miner.runs.status import STATUS_ROW, State

POLL_SECONDS = 0.1
BEAT_SECONDS = 1.0
# How long one beat counts as proof of life.
BEAT_LIFE_SECONDS = 3.0


class Stopped(Exception):
    """Unwinds the miner's work after a stop command."""


class Session:
    """While entered, this process is the run's only miner. Leaving records how the work ended."""

    def __init__(self, run: Run, watcher: Progress = silent, echo: Callable[[str], None] | None = None) -> None:
        """`watcher` hears of the miner's progress, and `echo` gets a line for each thing worth telling."""
        self.run = run
        self.echo = echo or (lambda line: None)
        self._watcher = watcher
        self._lock = FileLock(run.lock_file, thread_local=False)
        self._listener = threading.Thread(target=self._listen, name="pair-miner-heartbeat", daemon=True)
        self._leaving = threading.Event()
        self._task = ("Starting", 0, 0)
        self._started = False
        self._paused = False
        self._stopping = False
        self._paused_seconds = 0.0
        self._fault: RunError | None = None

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
                self._beat(database)
        except RunError:
            self._lock.release()
            raise
        self._listener.start()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self._leaving.set()
        self._listener.join()
        try:
            if error is None:
                self._end("finished", "Finished.")
            elif isinstance(error, Stopped | KeyboardInterrupt):
                self._end("stopped", "Stopped.")
            else:
                explained = isinstance(error, InputError | OSError | FloatingPointError | MemoryError)
                cause = str(error) if explained and str(error) else f"{type(error).__name__}: {error}"
                with suppress(RunError):  # the run's own disk may be what failed
                    self._end("failed", cause)
        finally:
            self._lock.release()
        return isinstance(error, Stopped)

    def mark_running(self) -> None:
        """End the `starting` state."""
        self._started = True

    def stop(self) -> None:
        """Ask for a stop from within this process. Safe in a signal handler."""
        self._stopping = True

    def progress(self, task: str, done: int = 0, total: int = 0) -> None:
        """Say what the miner is doing. This is also where it pauses and stops."""
        self._task = (task, done, total)
        self._watcher(task, done, total)
        self.obey()

    def obey(self) -> None:
        """Wait out a pause, and raise `Stopped` after a stop."""
        while self._paused and not (self._stopping or self._fault):
            before = time.perf_counter()
            time.sleep(POLL_SECONDS)
            self._paused_seconds += time.perf_counter() - before
        if self._fault:
            raise self._fault
        if self._stopping:
            raise Stopped

    def clock(self) -> float:
        """Seconds on a clock that stands still during pauses."""
        return time.perf_counter() - self._paused_seconds

    def report(self, kind: Kind, text: str) -> None:
        with self.run.transaction() as database:
            add_event(database, kind, text)
        self.echo(text)

    def describe(self, **columns: object) -> None:
        """Set columns of the status row."""
        with self.run.transaction() as database:
            update(database, "status", STATUS_ROW, **columns)

    def _listen(self) -> None:
        last_beat = time.monotonic()
        unanswered = "SELECT id, name, value FROM commands WHERE acknowledged_at IS NULL ORDER BY id"
        try:
            while not self._leaving.wait(POLL_SECONDS):
                if time.monotonic() - last_beat >= BEAT_SECONDS or self.run.query(unanswered):
                    with self.run.transaction() as database:
                        for command in database.execute(unanswered).fetchall():
                            self._acknowledge(database, *command)
                        self._beat(database)
                    last_beat = time.monotonic()
        except RunError as error:
            self._fault = error

    def _acknowledge(self, database: sqlite3.Connection, command: int, name: str, value: float | None) -> None:
        match name:
            case "refresh":
                update(database, "status", STATUS_ROW, refresh_requested=True)
            case "lap" | "random":
                update(database, "status", STATUS_ROW, mode=name)
            case "hardness":
                update(database, "status", STATUS_ROW, hardness=value)
            case "pause" | "unpause":
                self._paused = name == "pause"
            case "stop":
                self.stop()
        update(database, "commands", command, acknowledged_at=time.time())
        add_event(database, "command", COMMANDS[name].format(value=value))

    def _beat(self, database: sqlite3.Connection) -> None:
        task, done, total = self._task
        update(
            database,
            "status",
            STATUS_ROW,
            state="paused" if self._paused else "running" if self._started else "starting",
            alive_until=time.time() + BEAT_LIFE_SECONDS,
            task=task,
            task_done=done,
            task_total=total,
        )

    def _end(self, state: State, text: str) -> None:
        failed = state == "failed"
        with self.run.transaction() as database:
            ending = {"state": state, "error": text if failed else "", "task": "", "task_done": 0, "task_total": 0}
            update(database, "status", STATUS_ROW, **ending)
            add_event(database, "error" if failed else "state", text)
