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
    pairs = pd.concat([read_pairs(run, epoch, kind).assign(kind=kind) for kind in ("matching", "different")])
    a, b = (images.take(pairs[side]).reset_index() for side in "ab")
    columns = {
        "epoch": epoch,
        "kind": pairs["kind"].to_numpy(),
        "image_a": a["path"],
        "image_b": b["path"],
        "identity_a": a["identity"],
        "identity_b": b["identity"],
        "cost": pairs["cost"].to_numpy(),
    }
    return pd.DataFrame(columns)
