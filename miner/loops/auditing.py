"""A run made from embeddings alone: one refresh, and one epoch of the hardest pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miner.data.catalog import COLUMNS, load_catalog
from miner.data.conflicts import note_doubtful_identities
from miner.data.embedding_files import embedding_rows, read_embedding_file
from miner.data.locate import existing_path
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.loops.epochs import APPROXIMATE_NOTE
from miner.loops.watch import watch
from miner.mining.embeddings import checked_embeddings
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.progress import Progress, silent
from miner.runs.events import report
from miner.runs.pair_table import named_pairs
from miner.runs.records import update_images
from miner.runs.run import Run, runs_folder
from miner.runs.settings import Settings, write_settings
from miner.runs.status import update_status
from miner.runs.verdicts import read_labelled_images

# How often a matching pair must cost less than a random different one. Guessing gives a half.
_BETTER_THAN_GUESSING = 0.55


@dataclass(frozen=True)
class Audit:
    """A finished audit. The dashboard and the commands take its `folder` as they take any run's."""

    folder: Path
    notes: list[str]

    def suspects(self) -> pd.DataFrame:
        """Possible label errors, likeliest first, under the verdicts so far. `a` and `b` are the images' ids."""
        from miner.review.suspects import find_suspects

        run = Run.open(self.folder)
        found = find_suspects(run).reset_index(drop=True)
        return found.join(named_pairs(read_labelled_images(run), found))


def audit(
    embeddings: Any,
    labels: Any,
    run: str | Path | None = None,
    *,
    paths: Sequence[str | Path] | None = None,
    texts: Sequence[str] | None = None,
    views: Any = None,
    unknown: Any = None,
    solver: str = "auto",
) -> Audit:
    """Make a run from (n, d) embeddings and n labels, to find the hardest pairs and label errors.

    `run` is a new folder, by default among the dashboard's runs. `paths` and `texts` are as in `watch`, and `views`,
    `unknown` and `solver` as in `PairMiner`. An image's id is its position.
    """
    pair_miner = PairMiner(labels, hardness=1, views=views, unknown=unknown, solver=solver)
    checked = checked_embeddings(embeddings, len(pair_miner.labels), "label", directions=True)
    names = pd.Series([str(label) for label in pair_miner.labels if label is not None], dtype=str)
    notes: list[str] = []
    note_doubtful_identities(names, notes)
    return _record(_unused_folder() if run is None else run, pair_miner, checked, notes, paths=paths, texts=texts)


def audit_files(folder: str | Path, settings: Settings, file: str | Path, progress: Progress = silent) -> Audit:
    """As `audit`, from `settings.data` and a file of embeddings. The images need not exist."""
    given = read_embedding_file(existing_path(str(file)))
    catalog = load_catalog(settings.data, settings, keep_missing=True, progress=progress)
    catalog, rows = embedding_rows(given, catalog, settings.data)
    table = catalog.table[COLUMNS].assign(root=str(catalog.root) if catalog.has_files else "")
    embeddings = _checked(given.embeddings, rows, table["path"], given.path)
    try:
        solver = settings.solver or "auto"
        pair_miner = PairMiner(table["identity"], hardness=1, views=table["view"], unknown="", solver=solver)
    except InputError as error:
        raise InputError(f"{settings.data}: {error}") from error

    def store_source(run: Run) -> None:
        update_images(run, table)
        update_status(run, synthetic=catalog.synthetic)
        typed = settings.anchored(Path.cwd())
        write_settings(run.settings_file, typed, replace(typed, box_format=catalog.box_format or typed.box_format))

    progress("Finding the hardest pairs", 0, 1)
    return _record(folder, pair_miner, embeddings, catalog.all_notes(), store_source, texts=table["path"].tolist())


def _checked(embeddings: np.ndarray, rows: np.ndarray, paths: pd.Series, file: Path) -> np.ndarray:
    """The chosen rows. A message names rows as the file numbers them, and their images."""
    chosen = embeddings[rows]
    for fault, bad in (("NaN or infinity", ~np.isfinite(chosen).all(axis=1)), ("only zeros", ~chosen.any(axis=1))):
        if bad.any():
            where = some_of(f"row {row} for {path}" for row, path in zip(rows[bad], paths[bad], strict=True))
            raise InputError(f"{file} has {fault} in {count_of(int(bad.sum()), 'row')}: {where}. Rows count from 0.")
    in_order = np.sort(rows)  # a matrix of costs, given by mistake, is recognised by its symmetry
    try:
        checked = checked_embeddings(embeddings[in_order], len(rows), "image", directions=True)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error
    return checked[np.searchsorted(in_order, rows)]


def _record(
    folder: str | Path,
    pair_miner: PairMiner,
    embeddings: np.ndarray,
    notes: list[str],
    store_source: Callable[[Run], None] = lambda run: None,
    **items: Any,
) -> Audit:
    with watch(folder, pair_miner, epochs=1, **items) as monitor:
        run = Run.open(folder)
        update_status(run, audit=True)
        store_source(run)
        monitor.refresh(embeddings)
        pairs = monitor.next_epoch()
        notes = notes + _doubts(pairs)
        for note in notes:
            report(run, "note", note)
        monitor.end_epoch()
    return Audit(Path(folder).absolute(), notes + [APPROXIMATE_NOTE] * (pairs.solver == "approximate"))


def _doubts(pairs: EpochPairs) -> list[str]:
    """Rows in another order than the labels pass every other check, and make each result meaningless."""
    random = np.sort(pairs.random_costs)
    if not len(random):
        return []
    cheaper = 1 - np.searchsorted(random, pairs.matching_costs, side="right").mean() / len(random)
    margin = (1 / len(pairs.matching) + 1 / len(random)) ** 0.5 * 0.6  # about two standard errors
    if cheaper >= max(_BETTER_THAN_GUESSING, min(0.5 + margin, 0.8)):
        return []
    return [
        f"These embeddings hardly tell the identities apart: a matching pair is closer than a random one {cheaper:.0%} "
        "of the time, and guessing gives 50%. Check that the rows are in the order of the labels."
    ]


def _unused_folder() -> Path:
    return next(folder for number in count(1) if not (folder := runs_folder() / f"audit-{number}").exists())
