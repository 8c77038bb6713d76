"""The data sets. Training, validation and test images never share an identity."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.cache import load_pixels
from miner.data.cache_folder import cache_root
from miner.data.catalog import Catalog, load_catalog
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import DemoSpec
from miner.data.splits import has_match

TASKS = ("omniglot", "omniglot-4", "flukes")


@dataclass(frozen=True)
class Images:
    table: pd.DataFrame
    pixels: np.ndarray

    def where(self, kept: pd.Series) -> "Images":
        return Images(self.table[kept].reset_index(drop=True), self.pixels[kept.to_numpy()])


@dataclass(frozen=True)
class Task:
    catalog: Catalog  # from which the product chooses its settings
    train: Images
    val: Images
    test: Images


@cache
def load_task(name: str, omniglot: Path, side: int, characters: int) -> Task:
    if name == "flukes":
        size, catalog = (2 * side, side), load_catalog("demo")
        unseen = (_load(load_catalog(str(_other_whales(seed))), size, 3) for seed in (101, 102))
        return Task(catalog, _load(catalog, size, 3), *unseen)
    catalog = load_catalog(str(omniglot / "images_background"))
    background = _load(catalog, (side, side), 1)
    held_out = pd.Series(pd.factorize(background.table["identity"].str.split("/").str[0])[0] % 4 == 1)
    train = background.where(~held_out)
    if name == "omniglot-4":
        train = train.where(train.table.groupby("identity").cumcount() < 4)
    else:
        kept = train.table["identity"].drop_duplicates().sample(frac=1, random_state=0)[:characters]
        train = train.where(train.table["identity"].isin(kept))
    test = _load(load_catalog(str(omniglot / "images_evaluation")), (side, side), 1)
    return Task(catalog, train, background.where(held_out), test)


def _load(catalog: Catalog, size: tuple[int, int], channels: int) -> Images:
    store = load_pixels(catalog, size, channels)
    return Images(store.catalog.table, store.take(np.arange(len(store)))).where(has_match(store.catalog.table))


def _other_whales(seed: int) -> Path:
    folder = cache_root() / f"benchmark-flukes-{seed}"
    spec = DemoSpec(seed, whales=400, split_identities=0, wrong_labels=0, duplicates=0)
    return folder / "train.csv" if (folder / "train.csv").exists() else draw_demo(folder, spec)
