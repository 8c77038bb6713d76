"""What the model made of each image over the whole run.

A network that has memorised a wrong label hides it in its last epoch, but not in its earlier ones.
"""

from dataclasses import dataclass

import numpy as np

from miner.mining.arrays import spread_evenly
from miner.mining.costs import unit_rows
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings
from miner.runs.snapshots import impostors_by_cosine, kept_snapshots, read_snapshot

SNAPSHOTS = 8
DIMENSIONS = 128
_SNAPSHOTS_FOR_IMPOSTORS = 3


@dataclass(frozen=True)
class Evidence:
    points: np.ndarray  # (n, d) unit rows whose cosines are about the mean of those in the snapshots
    impostors: np.ndarray  # (n, k) the nearest in a few of them, padded with -1


def gather_evidence(run: Run, *, early: bool = False) -> Evidence:
    """From snapshots of the whole run, or of its start."""
    kept = kept_snapshots(run)
    if starts_from_whitening(run):
        kept = kept[:1]  # the whitening learns every label by heart at once
    kept = kept[1:] or kept  # the first comes before any training
    kept = kept[:SNAPSHOTS] if early else kept
    snapshots = [read_snapshot(run, kept[i]) for i in spread_evenly(len(kept), SNAPSHOTS)] if kept else []
    usable = [snapshot for snapshot in snapshots if snapshot and snapshot.embeddings.size]
    parts = [snapshot.embeddings for snapshot in usable]
    if not parts:
        cause = "its loop gave costs alone" if any(snapshots) else "they come with its first refresh"
        raise RunError(f"{run.folder} has no embeddings to look for label errors in: {cause}.")
    sample = np.hstack([part[spread_evenly(len(part), 4000)] for part in parts]).astype(np.float32)
    centre = sample.mean(axis=0)
    axes = np.linalg.eigh((sample - centre).T @ (sample - centre))[1][:, -DIMENSIONS:]
    axes_by_part = np.split(axes, np.cumsum([part.shape[1] for part in parts])[:-1])
    projected = sum(part.astype(np.float32) @ its_axes for part, its_axes in zip(parts, axes_by_part, strict=True))
    impostors = [usable[-1 - back].nearest for back in spread_evenly(len(usable), _SNAPSHOTS_FOR_IMPOSTORS)]
    return Evidence(unit_rows(projected - centre @ axes), impostors_by_cosine(run, np.hstack(impostors)))


def starts_from_whitening(run: Run) -> bool:
    settings = read_settings(run.settings_file) if run.settings_file.exists() else None
    return bool(settings and settings.in_stages and not settings.init)
