"""The labelled images that `identify` chooses among."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.catalog import COLUMNS, Catalog
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.inference.embedding import embed_catalog
from miner.inference.run_images import files_of, located, read_own_data
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.files import read_cached, write_cached
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.verdicts import read_labelled_images


@dataclass(frozen=True)
class Gallery:
    table: pd.DataFrame  # with `path`, `view` and `identity`, which is never unknown
    embeddings: np.ndarray
    warnings: list[str] = field(default_factory=list)


def data_gallery(model: Model, catalog: Catalog, progress: Progress) -> Gallery:
    embedded = embed_catalog(model, catalog, progress)
    table = embedded.catalog.table
    known = (table["identity"] != "").to_numpy()
    if not known.any():
        raise InputError(f"The gallery in {catalog.root} has no image with an identity.")
    notes = [f"Gallery: {note}" for note in embedded.catalog.all_notes()]
    return Gallery(table[known], embedded.embeddings[known], notes)


def run_gallery(model: Model, progress: Progress) -> Gallery:
    """Every labelled image of the run, in every split, with verdicts applied, as its file is today."""
    run = model.run
    images = located(run, read_labelled_images(run), progress)
    wanted = (images["identity"] != "") & (images["role"] != "excluded")
    unreachable = wanted & images["root"].isin([root for root in images["root"].unique() if not Path(root).is_dir()])
    cached, reasons = _current_embeddings(model, images, wanted & ~unreachable, progress)
    usable = (wanted & (cached["digests"] != b"")).to_numpy()

    warnings = []
    if unreachable.any():
        advice = f"If it has moved, correct `data`, `images` or `val` in {run.settings_file}."
        gone = f"The run's image folder {images['root'][unreachable].iloc[0]} is gone."
        if not usable[unreachable].any():
            raise InputError(f"{gone} {advice}")
        warnings.append(f"{gone} Its images are used as they were when last seen. {advice}")
    if reasons:
        examples = some_of(f"{path} ({reason})" for path, reason in reasons.items())
        if not usable.any():
            raise InputError(f"None of the run's images can be read: {examples}.")
        warnings.append(f"Left out of the gallery: {count_of(len(reasons), 'image')} of the run: {examples}.")
    changed = images["path"][usable & (images["digest"] != "") & (images["digest"] != cached["digests"].astype(str))]
    if len(changed):
        warnings.append(
            f"Changed since training: {count_of(len(changed), 'image')} of the run ({some_of(changed)}). "
            "They are used as they are now, under the identities that the run has for those file names."
        )
    return Gallery(images[usable], cached["embeddings"][usable], warnings)


def with_views(gallery: Gallery, run: Run, rule: str, progress: Progress) -> Gallery:
    """A run's gallery with its views read by another rule, where its data can be read by that."""
    views = gallery.table["view"].copy()
    for from_val, rows in gallery.table.groupby("from_val"):
        with suppress(InputError):
            table = read_own_data(run, bool(from_val), progress, view=rule).table.drop_duplicates("path")
            views[rows.index] = rows["path"].map(table.set_index("path")["view"]).fillna("")
    return replace(gallery, table=gallery.table.assign(view=views))


def _current_embeddings(
    model: Model, images: pd.DataFrame, wanted: pd.Series, progress: Progress
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """`embeddings` and `digests` for each of the run's images, and why any of the wanted cannot be read.

    Only files that have changed since they were cached are read. A digest is empty where there is no embedding.
    """
    margin = read_settings(model.run.settings_file).box_margin
    cached = read_cached(model.run, model.epoch, "gallery")
    if len(cached.get("stamps", ())) != len(images):
        cached = {
            "embeddings": np.zeros((len(images), model.network.architecture.dimensions), np.float32),
            "digests": np.zeros(len(images), "S32"),
            "stamps": np.zeros(len(images), np.uint64),
        }
    stamps = cached["stamps"].copy()
    stamps[wanted] = np.array([_stamp(file, margin) for file in files_of(images[wanted])], np.uint64)
    stale = images[wanted & ((stamps != cached["stamps"]) | (cached["digests"] == b""))]
    before, reasons = cached["digests"].copy(), {}
    for root, rows in stale.groupby("root"):
        catalog = Catalog(Path(root), rows[COLUMNS].reset_index(names="id"), box_margin=margin)
        embedded = embed_catalog(model, catalog, progress, allow_unreadable=True)
        read = embedded.catalog.table["id"].to_numpy()
        cached["digests"][rows.index] = b""
        cached["digests"][read], cached["embeddings"][read] = embedded.digests, embedded.embeddings
        reasons |= embedded.catalog.skipped
    if (stamps != cached["stamps"]).any() or (before != cached["digests"]).any():
        write_cached(model.run, model.epoch, "gallery", cached | {"stamps": stamps})
    return cached, reasons


def _stamp(file: str, margin: float) -> int:
    """A number that changes when the file does, even for another of the same size and date."""
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116 - making a Path costs more than the call
        facts = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {margin}"
        return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=8).digest())
    return 0
