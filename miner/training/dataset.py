"""The images of a run: its data and any validation data, as one table with one row for each image id."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.cache import Pixels, load_pixels
from miner.data.catalog import Catalog, load_catalog
from miner.data.options import DEMO
from miner.data.splits import plan_split
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.names import BOX_COLUMNS
from miner.progress import Progress
from miner.runs.run import Run
from miner.runs.settings import Settings, parse_size

_COLUMNS = ["path", "root", "identity", "role", "view", "encounter", *BOX_COLUMNS, "split", "from_val"]


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # as the run's `images` table
    stores: list[Pixels]  # their rows, one store after another, are the table's

    def take(self, images: np.ndarray) -> np.ndarray:
        pixels = np.empty((len(images), *self.stores[0].shape), np.uint8)
        first = 0
        for store in self.stores:
            here = (images >= first) & (images < first + len(store))
            if here.all():
                return store.take(images - first)
            pixels[here] = store.take(images[here] - first)
            first += len(store)
        return pixels

    def thumbnail(self, image: int) -> bytes:
        data, *validation = self.stores
        return data.thumbnail(image) if image < len(data) else validation[0].thumbnail(image - len(data))

    def notes(self) -> list[str]:
        return [note for store in self.stores for note in catalog_notes(store.catalog)]


def catalog_notes(catalog: Catalog) -> list[str]:
    if not catalog.skipped:
        return catalog.notes
    examples = some_of(f"{path} ({reason})" for path, reason in catalog.skipped.items())
    skipped = f"Skipped {count_of(len(catalog.skipped), 'image')}: {examples}. `pair-miner inspect` lists them all."
    return [*catalog.notes, skipped]


def read_catalogs(settings: Settings, progress: Progress) -> list[Catalog]:
    """The data, then the validation data if any. Data that cannot be trained on is refused before any decoding."""
    catalogs = [load_catalog(settings.data, settings, progress=progress)]
    try:
        plan_split(catalogs[0].table, 0, settings.seed)
    except InputError as error:
        raise InputError(f"{settings.data}: {error}") from error
    if settings.val:
        # A folder has no columns, and has its images in itself.
        options = replace(settings, images=None, image_column=None, identity_column=None)
        is_file = Path(settings.val).is_file()
        catalogs.append(load_catalog(settings.val, settings if is_file else options, progress=progress))
    return catalogs


def load_dataset(catalogs: list[Catalog], settings: Settings, channels: int, progress: Progress) -> Dataset:
    assert settings.size
    stores = [load_pixels(catalog, parse_size(settings.size), channels, progress) for catalog in catalogs]
    data, *validation = (store.catalog.table.assign(root=str(store.catalog.root)) for store in stores)
    tables = [data.assign(from_val=0, role=plan_split(data, 0 if validation else settings.val_fraction, settings.seed))]
    tables += [table.assign(from_val=1, role="val") for table in validation]
    table = pd.concat(tables, ignore_index=True)[_COLUMNS]
    if validation:
        _refuse_leaks(table, settings)
    return Dataset(table, stores)


def check_data_is_there(run: Run, settings: Settings) -> None:
    for name in ("data", "images", "boxes", "val"):
        if (path := getattr(settings, name)) not in (None, DEMO) and not Path(path).exists():
            raise InputError(f"{path} is gone. If it has moved, correct `{name}` in {run.settings_file}.")


def check_unchanged(recorded: pd.DataFrame, current: pd.DataFrame, settings: Settings) -> None:
    """A run's image ids are permanent, so it resumes only on the images and labels that it began with."""
    compared = [name for name in _COLUMNS if name != "root"]
    before, now = (table[compared].fillna(-1).reset_index(drop=True) for table in (recorded, current))
    if before.equals(now):
        return
    changed = before.merge(now, how="outer", indicator=True).query("_merge != 'both'")["path"].unique()
    raise InputError(
        f"The data in {settings.data} has changed since the run began: {count_of(len(changed), 'image')} added, "
        f"removed or relabelled ({some_of(changed)}). Put it back, or start a new run with --init and this run."
    )


def _refuse_leaks(table: pd.DataFrame, settings: Settings) -> None:
    crops = table.assign(file=table["root"] + "/" + table["path"])[["file", "role", *BOX_COLUMNS]]
    train, val = (crops[crops["role"] == role].drop(columns="role") for role in ("train", "val"))
    if len(both := train.merge(val)):
        raise InputError(
            f"{count_of(len(both), 'image')} of --val {settings.val} would be trained on too: {some_of(both['file'])}."
        )
