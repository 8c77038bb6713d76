"""The labelled images that `identify` chooses among."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.catalog import COLUMNS, Catalog
from miner.data.leaks import rows_in
from miner.data.same_picture import same_picture
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.inference.embedding import Embedded, embed_catalog
from miner.inference.run_images import files_of, located, read_own_data
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.files import read_cached, write_cached
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.thumbnails import read_thumbnails
from miner.runs.verdicts import read_labelled_images


@dataclass(frozen=True)
class Gallery:
    table: pd.DataFrame  # with `path`, `view` and `identity`, which is never unknown
    embeddings: np.ndarray
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def data_gallery(model: Model, catalog: Catalog, progress: Progress) -> Gallery:
    embedded = embed_catalog(model, catalog, progress)
    table = embedded.catalog.table.assign(root=str(catalog.root), digest=embedded.digests)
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
    usable = (wanted & cached["readable"]).to_numpy()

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
    if len(changed := images["path"][usable & cached["changed"]]):
        warnings.append(
            f"Changed since training: {count_of(len(changed), 'image')} of the run ({some_of(changed)}). "
            "They are used as they are now, under the identities that the run has for those file names."
        )
    return Gallery(images[usable], cached["embeddings"][usable], warnings + _label_changes(run, progress))


def with_views(gallery: Gallery, run: Run, rule: str, progress: Progress) -> Gallery:
    """The gallery of a run that had no views, with those that `rule` finds in its data. A run's own views stay."""
    if (gallery.table["view"] != "").any():
        return gallery
    views = gallery.table["view"].copy()
    for from_val, rows in gallery.table.groupby("from_val"):
        with suppress(InputError):
            table = read_own_data(run, bool(from_val), progress, view=rule).table.drop_duplicates("path")
            views[rows.index] = rows["path"].map(table.set_index("path")["view"]).fillna("")
    found = f"The run had no views, so --view gave its gallery these: {some_of(sorted(set(views) - {''}))}."
    return replace(gallery, table=gallery.table.assign(view=views), notes=[found] if (views != "").any() else [])


def _label_changes(run: Run, progress: Progress) -> list[str]:
    """A warning for each label file that now gives one of the run's images another identity."""
    settings, warnings = read_settings(run.settings_file), []
    for from_val, source in enumerate(filter(None, [settings.data, settings.val])):
        if Path(source).is_file() and Path(source).stat().st_ctime > read_status(run).created_at:
            with suppress(InputError):
                now = read_own_data(run, bool(from_val), progress).table
                then = read_images(run).query(f"from_val == {from_val}")
                relabelled = then["path"][then["path"].isin(now["path"]) & ~rows_in(then, now, ["path", "identity"])]
                if len(relabelled):
                    warnings.append(
                        f"{source} has changed since training, and gives another identity to "
                        f"{count_of(len(relabelled), 'image')} ({some_of(relabelled)}). The run's own labels are used. "
                        "For the new ones, give that file as --gallery."
                    )
    return warnings


def _current_embeddings(
    model: Model, images: pd.DataFrame, wanted: pd.Series, progress: Progress
) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """For each of the run's images: its embedding, and whether it is `readable` and has `changed` since training.

    Only files that have been touched since they were cached are read. It also says why any of those cannot be.
    """
    margin = read_settings(model.run.settings_file).box_margin
    cached = read_cached(model.run, model.epoch, "gallery")
    if len(cached.get("readable", ())) != len(images):
        cached = {
            "embeddings": np.zeros((len(images), model.network.architecture.dimensions), np.float32),
            "readable": np.zeros(len(images), bool),
            "changed": np.zeros(len(images), bool),
            "stamps": np.zeros(len(images), np.uint64),
        }
    stamps, was_readable = cached["stamps"].copy(), cached["readable"].copy()
    stamps[wanted] = np.array([_stamp(file, margin) for file in files_of(images[wanted])], np.uint64)
    reasons: dict[str, str] = {}
    for root, rows in images[wanted & ((stamps != cached["stamps"]) | ~was_readable)].groupby("root"):
        catalog = Catalog(Path(root), rows[COLUMNS].reset_index(names="id"), box_margin=margin)
        embedded = embed_catalog(model, catalog, progress, allow_unreadable=True)
        read = embedded.catalog.table["id"].to_numpy()
        cached["readable"][rows.index] = rows.index.isin(read)
        cached["embeddings"][read] = embedded.embeddings
        cached["changed"][read] = _changed(model.run, rows.loc[read], embedded)
        reasons |= embedded.catalog.skipped
    if (stamps != cached["stamps"]).any() or (was_readable != cached["readable"]).any():
        write_cached(model.run, model.epoch, "gallery", cached | {"stamps": stamps})
    return cached, reasons


def _changed(run: Run, recorded: pd.DataFrame, now: Embedded) -> list[bool]:
    # Format 1 kept no digests, so its thumbnails show what each file held.
    thumbnails = read_thumbnails(run, recorded.index[recorded["digest"] == ""])
    return [
        not same_picture(thumbnails[image], now.thumbnail(row))
        if image in thumbnails
        else digest not in ("", now.digests[row])
        for row, (image, digest) in enumerate(recorded["digest"].items())
    ]


def _stamp(file: str, margin: float) -> int:
    """A number that changes when the file does, even for another of the same size and date."""
    with suppress(OSError):
        status = os.stat(file)  # noqa: PTH116 - making a Path costs more than the call
        facts = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {margin}"
        return int.from_bytes(hashlib.blake2b(facts.encode(), digest_size=8).digest())
    return 0
