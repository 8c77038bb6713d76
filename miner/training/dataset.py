"""The images of a run: its data and any validation data, as one table with one row for each image id."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.cache import Pixels, load_pixels
from miner.data.catalog import COLUMNS, Catalog, load_catalog
from miner.data.options import DEMO
from miner.data.splits import plan_split
from miner.errors import InputError
from miner.progress import Progress
from miner.runs.run import Run
from miner.runs.settings import Settings, parse_size
from miner.training.roles import assign_roles


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # as the run's `images` table
    stores: list[Pixels]  # their rows, one store after another, are the table's
    notes: list[str] = field(default_factory=list)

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


def read_catalogs(settings: Settings, progress: Progress) -> list[Catalog]:
    """The data, then the validation data if any. Data that cannot be trained on is refused before any decoding."""
    catalogs = [load_catalog(settings.data, settings, progress=progress)]
    try:
        plan_split(catalogs[0].table, 0, settings.seed)
    except InputError as error:
        raise InputError(f"{settings.data}: {error}") from error
    if settings.val:
        catalogs.append(load_catalog(settings.val, settings.for_source(settings.val), progress=progress))
    return catalogs


def load_dataset(catalogs: list[Catalog], settings: Settings, channels: int, progress: Progress) -> Dataset:
    """A new run's images, with their roles."""
    stores = load_stores(catalogs, settings, channels, progress)
    tables = [
        store.catalog.table[COLUMNS].assign(root=str(store.catalog.root), from_val=from_val, digest=store.digests)
        for from_val, store in enumerate(stores)
    ]
    table = pd.concat(tables, ignore_index=True)
    roles, notes = assign_roles(table, settings)
    return Dataset(table.assign(role=roles), stores, [*(n for s in stores for n in s.catalog.all_notes()), *notes])


def load_stores(catalogs: list[Catalog], settings: Settings, channels: int, progress: Progress) -> list[Pixels]:
    assert settings.size
    return [load_pixels(catalog, parse_size(settings.size), channels, progress) for catalog in catalogs]


def check_data_is_there(run: Run, settings: Settings) -> None:
    for name in ("data", "images", "boxes", "val"):
        if (path := getattr(settings, name)) and path != DEMO and not Path(path).exists():
            raise InputError(f"{path} is gone. If it has moved, correct `{name}` in {run.settings_file}.")
