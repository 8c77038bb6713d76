"""A resumed run's images. Their ids are permanent, so it goes on only with the files and labels that it began with."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from miner.data.catalog import COLUMNS, Catalog
from miner.data.leaks import rows_in
from miner.data.options import DEMO
from miner.data.same_picture import same_picture
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.names import BOX_COLUMNS
from miner.progress import Progress
from miner.runs.records import update_images
from miner.runs.run import Run
from miner.runs.settings import Settings
from miner.runs.thumbnails import read_thumbnails
from miner.training.dataset import Dataset, check_data_is_there, load_stores, read_catalogs


def recorded_catalogs(run: Run, recorded: pd.DataFrame, settings: Settings, progress: Progress) -> list[Catalog]:
    """The images as the run recorded them, boxes and splits included, at the place where the settings say they are."""
    check_data_is_there(run, settings)
    parts = [rows.reset_index(drop=True) for _, rows in recorded.groupby("from_val")]
    try:
        current = read_catalogs(settings, progress)
    except InputError:
        if (recorded["digest"] != "").any():
            raise
        # The release that wrote format 1 read some label files that are now refused as ambiguous.
        synthetic = settings.data == DEMO
        return [Catalog(Path(rows["root"][0]), rows[COLUMNS], synthetic, settings.box_margin) for rows in parts]
    if len(current) != len(parts):
        raise InputError(f"`val` in {run.settings_file} cannot be added or removed once the run has begun.")
    return [_as_recorded(catalog, rows, settings) for catalog, rows in zip(current, parts, strict=True)]


def load_recorded(
    run: Run, recorded: pd.DataFrame, catalogs: list[Catalog], settings: Settings, channels: int, progress: Progress
) -> Dataset:
    stores = load_stores(catalogs, settings, channels, progress)
    _refuse([path for store in stores for path in store.catalog.skipped], "missing or unreadable", settings)
    now = pd.DataFrame(
        [(str(store.catalog.root), digest) for store in stores for digest in store.digests], columns=["root", "digest"]
    )
    dataset = Dataset(recorded.assign(**now), stores, [note for catalog in catalogs for note in catalog.notes])
    differs = (now["digest"] != recorded["digest"]) & (recorded["digest"] != "")
    # The thumbnails decide, as format 1 kept no digests, and a photo whose tags were edited is the same picture.
    for image, thumbnail in read_thumbnails(run, recorded.index[now["digest"] != recorded["digest"]]).items():
        differs[image] = not same_picture(thumbnail, dataset.thumbnail(image))
    _refuse(recorded["path"][differs], "replaced by other files", settings)
    update_images(run, now[(now != recorded[now.columns]).any(axis=1)])
    return dataset


def _as_recorded(current: Catalog, rows: pd.DataFrame, settings: Settings) -> Catalog:
    table = current.table
    changed = ~rows_in(rows, table, ["path", "identity"])
    if (rows["digest"] == "").all():  # format 1 had other rules for which names mean an unknown individual
        nameless = (rows["identity"] == "") | rows["path"].isin(table["path"][table["identity"] == ""])
        changed &= ~(nameless & rows["path"].isin(table["path"]))
    _refuse(rows["path"][changed], "removed or relabelled", settings)
    details = ["path", "split", "view", "encounter", *BOX_COLUMNS]
    new = table["path"][~rows_in(table.fillna(-1), rows.fillna(-1), details)]
    notes = [
        "The run goes on with the images, boxes and splits that it began with. New, unreadable or different: "
        f"{count_of(len(new), 'image')} ({some_of(new)})."
    ]
    return replace(current, table=rows[COLUMNS], skipped={}, notes=notes if len(new) else [])


def _refuse(paths: Iterable[str], what: str, settings: Settings) -> None:
    if paths := list(paths):
        raise InputError(
            f"The data in {settings.data} has changed since the run began: {count_of(len(paths), 'image')} {what} "
            f"({some_of(paths)}). Put it back, or start a new run with --init and this run."
        )
