"""Control runs, which answer whether mining helps."""

import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from miner.outputs import creating_folder
from miner.runs.events import add_event
from miner.runs.launch import create_run
from miner.runs.records import roll_back
from miner.runs.run import STARTUP_SECONDS, Run, RunError, update
from miner.runs.settings import read_settings
from miner.runs.status import STATUS_ROW, read_status


def fork(source: Run, folder: Path, hardness: float | None = None, epochs: int | None = None) -> Run:
    """A run that differs from `source` only in how it mines: at `hardness`, or else at random. Resume it to train.

    It goes on from the source's last checkpoint. If that leaves no epoch to train, it starts where the source did.
    """
    status = read_status(source)
    if status.own_loop:
        kind = "made from embeddings" if status.audit else "recorded from your own loop"
        raise RunError(f"{source.folder} was {kind}, so it has no checkpoint to fork.")
    changes: dict[str, Any] = {"mode": "random", "hardness": status.hardness, "minutes": None}
    changes |= {} if hardness is None else {"mode": "lap", "hardness": hardness}
    changes |= {} if epochs is None else {"epochs": epochs}
    typed, in_force = (replace(read_settings(source.settings_file, automatic=a), **changes) for a in (False, True))
    continues = 0 < status.epochs_done < (in_force.epochs or 0)
    with creating_folder(folder) as draft:
        control = create_run(draft, typed, in_force)
        _copy_records(source, control, with_epochs=continues)
        shared = read_status(control).epochs_done
        roll_back(control, shared)  # the source may be in the middle of an epoch
        if continues:
            _copy_files(source, control)
        start = f"after its epoch {shared}" if continues else "from its first weights"
        with control.transaction() as database:
            origin = {"forked_from": source.name, "forked_from_uid": status.uid, "forked_after_epoch": shared}
            update(database, "status", STATUS_ROW, alive_until=time.time() + STARTUP_SECONDS, **origin)
            add_event(database, "state", f"Forked from {source.name}, {start}.")
    return Run.open(folder)


def _copy_records(source: Run, control: Run, *, with_epochs: bool) -> None:
    with source.transaction(write=False) as theirs, control.transaction() as ours:
        for table in ("images", "verdicts", *(("refreshes", "epochs") if with_epochs else ())):
            rows = theirs.execute(f"SELECT * FROM {table}")
            names = [column[0] for column in rows.description]
            ours.executemany(f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", rows)
        if with_epochs:
            scores = theirs.execute("SELECT best_epoch, baseline, validation, metric FROM status").fetchone()
            update(ours, "status", STATUS_ROW, **scores)


def _copy_files(source: Run, control: Run) -> None:
    status = read_status(control)
    try:
        for epoch in {status.epochs_done, status.best_epoch or status.epochs_done}:
            shutil.copyfile(source.checkpoint_file(epoch), control.checkpoint_file(epoch))
    except FileNotFoundError as error:
        raise RunError(
            f"The miner of {source.folder} replaced its checkpoint meanwhile. Pause it, then fork."
        ) from error
    files = [file for epoch in range(status.epochs_done + 1) for file in source.epoch_files(epoch)]
    files += [source.snapshot_file(refresh) for refresh in range(1, status.refreshes + 1)]
    for file in (*files, source.frozen_weights_file):
        with suppress(FileNotFoundError):  # a thinned snapshot, an epoch without validation, or nothing frozen
            shutil.copyfile(file, control.folder / file.relative_to(source.folder))
