"""Control runs, which answer whether mining helps."""

import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from miner.runs.events import add_event
from miner.runs.launch import create_run
from miner.runs.run import Run, RunError, update
from miner.runs.settings import read_settings
from miner.runs.status import STATUS_ROW, read_status


def fork(source: Run, folder: Path, hardness: float | None = None, epochs: int | None = None) -> Run:
    """A run that differs from `source` only in how it mines: at `hardness`, or else at random. Resume it to train.

    It goes on from the source's last checkpoint. If that leaves no epoch to train, it starts where the source did.
    """
    status = read_status(source)
    if status.own_loop:
        raise RunError(f"{source.folder} was recorded from your own loop, so it has no checkpoint to fork.")
    settings = read_settings(source.settings_file)
    mode, hardness = ("random", status.hardness) if hardness is None else ("lap", hardness)
    settings = replace(settings, mode=mode, hardness=hardness, epochs=settings.epochs if epochs is None else epochs)
    control = create_run(folder, settings)
    try:
        goes_on = 0 < status.epochs_done < (settings.epochs or 0)
        _copy_records(source, control, ("images", "verdicts", *(("refreshes", "epochs") if goes_on else ())))
        if goes_on:
            _copy_files(source, control)
    except BaseException:
        control.delete()
        raise
    start = f"after its epoch {read_status(control).epochs_done}" if goes_on else "from its first weights"
    with control.transaction() as database:
        add_event(database, "state", f"Forked from {source.name}, {start}.")
    return control


def _copy_records(source: Run, control: Run, tables: tuple[str, ...]) -> None:
    with control.transaction() as database:
        database.commit()  # ATTACH cannot be part of a transaction
        database.execute("ATTACH ? AS source", (str(source.database_file),))
        database.execute("BEGIN")
        for table in tables:
            database.execute(f"INSERT INTO main.{table} SELECT * FROM source.{table}")
        if "epochs" in tables:
            best_epoch = database.execute("SELECT best_epoch FROM source.status").fetchone()[0]
            update(database, "main.status", STATUS_ROW, best_epoch=best_epoch)


def _copy_files(source: Run, control: Run) -> None:
    status = read_status(control)
    try:
        for epoch in {status.epochs_done, status.best_epoch or status.epochs_done}:
            shutil.copyfile(source.checkpoint_file(epoch), control.checkpoint_file(epoch))
    except FileNotFoundError as error:
        raise RunError(
            f"The miner of {source.folder} replaced its checkpoint meanwhile. Pause it, then fork."
        ) from error
    for epoch in range(1, status.epochs_done + 1):
        shutil.copyfile(source.pairs_file(epoch), control.pairs_file(epoch))
        shutil.copyfile(source.results_file(epoch), control.results_file(epoch))
    for refresh in range(1, status.refreshes + 1):
        with suppress(FileNotFoundError):  # thinned away
            shutil.copyfile(source.snapshot_file(refresh), control.snapshot_file(refresh))
