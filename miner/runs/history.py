"""Reading what a run has recorded: images, refreshes, epochs and their pairs."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from miner.runs.arrays import blank_results
from miner.runs.histograms import from_blob
from miner.runs.run import Run, RunError


def read_images(run: Run) -> pd.DataFrame:
    """The `images` table of schema.sql, indexed by id. Empty until the miner has read the data."""
    return _read_table(run, "images", "id")


def read_refreshes(run: Run) -> pd.DataFrame:
    """The `refreshes` table, indexed by refresh, with each histogram as an array."""
    return _read_table(run, "refreshes", "refresh")


def read_epochs(run: Run) -> pd.DataFrame:
    """The `epochs` table, indexed by epoch, with each histogram as an array and `scalars` as a dict."""
    epochs = _read_table(run, "epochs", "epoch")
    return epochs.assign(scalars=[json.loads(text) if isinstance(text, str) else {} for text in epochs["scalars"]])


def read_partners(run: Run, epoch: int) -> np.ndarray:
    """An epoch's pairs, memory-mapped: see `arrays.PARTNERS`."""
    with reading(run.pairs_file(epoch)) as file:
        return np.load(file, mmap_mode="r")


def read_results(run: Run, epoch: int) -> np.ndarray | None:
    """What training made of each image: see `arrays.RESULTS`. None until the epoch is finished."""
    if not run.results_file(epoch).exists():
        return None
    with reading(run.results_file(epoch)) as file:
        stored = np.load(file)
    results = blank_results(len(stored))
    for name in stored.dtype.names:  # format 1 has no average_precision
        results[name] = stored[name]
    return results


def read_validation(run: Run, epoch: int, *, with_distractors: bool = False) -> np.ndarray | None:
    """A row for each validation query after an epoch, or before training for epoch 0: see `arrays.VALIDATION`.

    None where the run did not score so.
    """
    if not run.validation_file(epoch).exists():
        return None
    with reading(run.validation_file(epoch)) as file, np.load(file) as arrays:
        return arrays.get("with_distractors" if with_distractors else "validation")


def read_pairs(run: Run, epoch: int, kind: str) -> pd.DataFrame:
    """An epoch's `matching` or `different` pairs as image ids `a` and `b` with their `cost`, hardest first."""
    partners = read_partners(run, epoch)
    a = np.flatnonzero(partners[kind] >= 0)
    costs = partners[f"{kind}_cost"][a]
    hardest_first = np.argsort(costs if kind == "different" else -costs, kind="stable")
    return pd.DataFrame({"a": a, "b": partners[kind][a], "cost": costs}).take(hardest_first).reset_index(drop=True)


@contextmanager
def reading(file: Path) -> Iterator[Path]:
    """Name the file when NumPy cannot read it."""
    try:
        yield file
    except (OSError, ValueError, EOFError, KeyError, BadZipFile) as error:
        raise RunError(f"{file} is missing or damaged ({error}).") from error


def _read_table(run: Run, table: str, key: str) -> pd.DataFrame:
    with run.transaction(write=False) as database:
        types = {column["name"]: column["type"] for column in database.execute(f"PRAGMA table_info({table})")}
        cursor: sqlite3.Cursor = database.cursor()
        cursor.row_factory = None  # plain tuples are faster
        rows = cursor.execute(f"SELECT * FROM {table} ORDER BY {key}").fetchall()
    frame = pd.DataFrame(rows, columns=list(types))
    frame = frame.astype({name: float for name, kind in types.items() if kind == "REAL"})
    histograms = {
        name: frame[name].map(from_blob, na_action="ignore") for name, kind in types.items() if kind == "BLOB"
    }
    return frame.assign(**histograms).set_index(key)
