"""Whether a run's miner is alive, and what it is doing."""

import json
import shutil
import time
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from filelock import FileLock, Timeout

from miner.runs.run import Run, update

State = Literal["starting", "running", "paused", "stopping", "stopped", "finished", "failed"]
SetBy = Literal["loop", "command"]
STATUS_ROW = 1
_FULL_DISK_BYTES = 2**18


@dataclass(frozen=True)
class Status:
    """The status row (see schema.sql), and counts that change whenever there is something new to show."""

    uid: str
    created_at: float
    own_loop: bool
    audit: bool
    synthetic: bool
    metric: str
    validation: str
    state: State
    error: str
    device: str
    task: str
    task_done: int
    task_total: int
    epochs_planned: int | None
    best_epoch: int | None
    mode: str
    hardness: float
    refresh_requested: bool
    mode_set_by: SetBy
    hardness_set_by: SetBy
    forked_from: str
    forked_from_uid: str
    forked_after_epoch: int | None
    device_note: str
    device_memory_mb: float | None
    epochs_done: int
    epochs_mined: int  # one more than epochs_done while an epoch trains
    refreshes: int
    events: int
    labels_version: int  # the newest, which the miner takes up at its next epoch

    @property
    def active(self) -> bool:
        return self.state in ("starting", "running", "paused", "stopping")


def read_status(run: Run) -> Status:
    row = run.query(
        """SELECT *,
            coalesce((SELECT epoch FROM epochs WHERE finished_at ORDER BY epoch DESC LIMIT 1), 0) AS epochs_done,
            coalesce((SELECT max(epoch) FROM epochs), 0) AS epochs_mined,
            coalesce((SELECT max(refresh) FROM refreshes), 0) AS refreshes,
            coalesce((SELECT max(id) FROM events), 0) AS events,
            coalesce((SELECT max(id) FROM verdicts), 0) AS labels_version
        FROM status"""
    )[0]
    flags: dict[str, Any] = {field.name: bool(row[field.name]) for field in fields(Status) if field.type is bool}
    status = Status(**{field.name: row[field.name] for field in fields(Status)} | flags)
    # The heartbeat speaks for a miner on another machine, and the lock for one that is too busy to beat.
    if status.active and time.time() > row["alive_until"] and not is_locked(run):
        # On a full disk, a miner cannot even record why it failed.
        full = shutil.disk_usage(run.folder).free < _FULL_DISK_BYTES
        error = "The miner failed because its disk is full." if full else "The miner was killed or crashed."
        return replace(status, state="failed", error=error)
    return status


def update_status(run: Run, **columns: object) -> None:
    with run.transaction() as database:
        update(database, "status", STATUS_ROW, **columns)


def read_baseline(run: Run) -> dict[str, float]:
    """The validation scores before any training. Empty where the run has none."""
    return json.loads(run.query("SELECT baseline FROM status")[0][0])


def read_scalars(run: Run, epoch: int) -> dict[str, float]:
    """A finished epoch's loss and scores."""
    rows = run.query("SELECT scalars FROM epochs WHERE epoch = ? AND finished_at", epoch)
    return json.loads(rows[0][0]) if rows else {}


def is_locked(run: Run) -> bool:
    try:
        with FileLock(run.lock_file, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:  # a read-only folder
        return False
