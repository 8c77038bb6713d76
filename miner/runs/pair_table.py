"""An epoch's pairs by name, as users export them."""

import pandas as pd

from miner.runs.history import read_pairs
from miner.runs.run import Run, RunError
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images


def pair_table(run: Run, epoch: int | None = None) -> pd.DataFrame:
    """Of the last finished epoch by default. Each kind of pair comes hardest first."""
    status = read_status(run)
    if epoch is None and not status.epochs_done:
        raise RunError(f"{run.folder} has not finished an epoch yet.")
    epoch = status.epochs_done if epoch is None else epoch
    if not 1 <= epoch <= status.epochs_mined:
        known = f"epochs 1 to {status.epochs_mined}" if status.epochs_mined else "no epoch yet"
        raise RunError(f"{run.folder} has no epoch {epoch}: it has pairs for {known}.")
    images = read_labelled_images(run, run.query("SELECT labels_version FROM epochs WHERE epoch = ?", epoch)[0][0])
    tables = [exported_pairs(images, read_pairs(run, epoch, kind), epoch, kind) for kind in ("matching", "different")]
    return pd.concat(tables, ignore_index=True)


def exported_pairs(images: pd.DataFrame, pairs: pd.DataFrame, epoch: int, kind: str) -> pd.DataFrame:
    """Pairs of one kind, in the columns that the command and the dashboard both write."""
    return pd.DataFrame({"epoch": epoch, "kind": kind, **named_pairs(images, pairs), "cost": pairs["cost"]})


def named_pairs(images: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    """The file names and identities of the image ids in the columns `a` and `b`."""
    columns = {"image": "path", "identity": "identity"}
    named = {
        f"{name}_{side}": images[column].array[pairs[side].to_numpy()]
        for name, column in columns.items()
        for side in "ab"
    }
    return pd.DataFrame(named, pairs.index)
