"""The arrays kept from each refresh, and their thinning to a disk budget."""

import os
import struct
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from miner.outputs import replacing
from miner.runs.history import reading
from miner.runs.run import Run
from miner.runs.status import read_status


@dataclass(frozen=True)
class Snapshot:
    """Every image's unit-length embedding, with the arrays of `miner.mining.survey.CostSurvey`."""

    embeddings: np.ndarray
    order: np.ndarray
    picture: np.ndarray
    identity_order: np.ndarray
    picture_by_identity: np.ndarray
    nearest: np.ndarray
    nearest_costs: np.ndarray


def write_snapshot(run: Run, refresh: int, snapshot: Snapshot) -> None:
    with replacing(run.snapshot_file(refresh)) as draft:
        np.savez(draft, **vars(snapshot))


def read_snapshot(run: Run, refresh: int) -> Snapshot | None:
    """None for a snapshot that has been thinned away."""
    if not run.snapshot_file(refresh).exists():
        return None
    with reading(run.snapshot_file(refresh)) as file, np.load(file) as arrays:
        return Snapshot(**{field.name: arrays[field.name] for field in fields(Snapshot)})


def impostors_by_cosine(run: Run, nearest: np.ndarray) -> np.ndarray:
    """Snapshots' `nearest`, or none if the run's own cost chose them, which need not follow the embeddings."""
    return nearest[:, :0] if read_status(run).metric == "custom" else nearest


def read_embedding_rows(run: Run, refresh: int, images: list[int]) -> np.ndarray:
    """A few rows of a snapshot's embeddings, without reading the rest. An .npz is a zip of uncompressed arrays."""
    with reading(run.snapshot_file(refresh)) as file, file.open("rb") as stream:
        start = ZipFile(stream).getinfo("embeddings.npy").header_offset
        stream.seek(start + 26)  # the lengths of the name and the extra field end the 30-byte header
        stream.seek(start + 30 + sum(struct.unpack("<HH", stream.read(4))))
        np.lib.format.read_magic(stream)
        shape, by_columns, kind = np.lib.format.read_array_header_1_0(stream)
        return np.memmap(stream, kind, "r", stream.tell(), shape, "F" if by_columns else "C")[images]


def snapshot_written_at(run: Run, refresh: int) -> int | None:
    """Tells a snapshot from one that a resume wrote in its place. None if there is none."""
    try:
        return run.snapshot_file(refresh).stat().st_mtime_ns
    except FileNotFoundError:
        return None


def map_file(run: Run, refresh: int) -> Path:
    """The snapshot's layout in two dimensions, if a page has asked for it."""
    return run.snapshot_file(refresh).with_suffix(".map")


def kept_snapshots(run: Run) -> list[int]:
    return sorted(int(file.stem) for file in run.snapshots_folder.glob("[0-9]" * 6 + ".npz"))


def thin_snapshots(run: Run, budget_bytes: float) -> int:
    """Delete snapshots until the run, checkpoints aside, fits the budget. Returns how many went.

    What stays is spread evenly over the run, and always includes the first and the newest.
    """
    folders = (run.folder, run.epochs_folder, run.snapshots_folder)
    used = 0
    for entry in (entry for folder in folders for entry in os.scandir(folder)):
        # Journals and drafts come and go.
        if entry.name.endswith((".sqlite", ".npy", ".npz", ".map")) and not entry.name.startswith("."):
            used += entry.stat().st_size
    kept = kept_snapshots(run)
    before = len(kept)
    while used > budget_bytes and len(kept) > 2:
        least_missed = 1 + int(np.argmin(np.subtract(kept[2:], kept[:-2])))
        refresh = kept.pop(least_missed)
        for file in filter(Path.exists, (map_file(run, refresh), run.snapshot_file(refresh))):
            used -= file.stat().st_size
            with suppress(PermissionError):  # Windows keeps a file that a page is reading: it goes next time
                file.unlink()
    return before - len(kept)
