"""What happened in a run, in sentences."""

import sqlite3
import time
from typing import Literal, NamedTuple

from miner.runs.run import Run, insert

Kind = Literal["state", "command", "refresh", "note", "warning", "error"]


class Event(NamedTuple):
    at: float
    epoch: int
    kind: Kind
    text: str


def add_event(database: sqlite3.Connection, kind: Kind, text: str) -> None:
    newest_epoch = database.execute("SELECT max(epoch) FROM epochs").fetchone()[0] or 0
    insert(database, "events", at=time.time(), epoch=newest_epoch, kind=kind, text=text)


def report(run: Run, kind: Kind, text: str) -> None:
    with run.transaction() as database:
        add_event(database, kind, text)


def read_events(run: Run) -> list[Event]:
    """Oldest first."""
    return [Event(*row) for row in run.query("SELECT at, epoch, kind, text FROM events ORDER BY id")]
