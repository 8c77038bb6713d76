"""The data sets. Training, validation and test images never share an identity."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.training.glyphs import SCRIPTS, draw_splits
from benchmarks.training.whales import SIZE, draw_whales
from miner.data.cache import load_pixels
from miner.data.cache_folder import cache_root
from miner.data.catalog import load_catalog
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import DemoSpec
from miner.data.splits import has_match
from miner.outputs import replacing
from miner.runs.settings import BUILTIN_BACKBONE

SPLITS = ("train", "val", "test")
PHOTO_BACKBONE = "resnet18.a1_in1k"


@dataclass(frozen=True)
class Images:
    pixels: np.ndarray  # (n, height, width, channels)
    identities: np.ndarray  # codes from 0

    def where(self, kept: np.ndarray) -> Images:
        return Images(self.pixels[kept], pd.factorize(self.identities[kept])[0])

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"identity": self.identities.astype(str), "view": "", "encounter": ""})


@dataclass(frozen=True)
class Task:
    title: str
    source: str  # a key of SOURCES
    settings: dict[str, Any] = field(default_factory=dict)  # of `train`, where they are not its automatic ones
    identities: int | None = None  # to train on, if not all
    wrong_labels: float = 0.0


def load_split(task: Task, split: str, data: Path) -> Images:
    images = _load_source(task.source, data)[split]
    if split != "train":
        return images
    if task.identities:
        images = images.where(images.identities < task.identities)
    identities = images.identities.copy()
    moved = np.flatnonzero(np.random.default_rng(1).random(len(identities)) < task.wrong_labels)
    identities[moved] = np.roll(identities[moved], len(moved) // 2)
    return replace(images, identities=identities)


@cache
def _load_source(source: str, data: Path) -> dict[str, Images]:
    file = cache_root() / f"benchmark-{source}.npz"
    if not file.exists():
        splits = zip(SPLITS, SOURCES[source](data), strict=True)
        arrays: dict[str, Any] = {
            f"{split}_{name}": array for split, images in splits for name, array in vars(images).items()
        }
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:
            np.savez(draft, **arrays)
    with np.load(file) as stored:
        return {split: Images(stored[f"{split}_pixels"], stored[f"{split}_identities"]) for split in SPLITS}


def _glyphs(script: str, data: Path) -> list[Images]:
    return [
        Images(np.concatenate(split)[..., None], np.arange(len(split)).repeat(split.shape[1]))
        for split in draw_splits(SCRIPTS[script])
    ]


def _whales(data: Path) -> list[Images]:
    return [Images(*draw_whales(whales, seed)) for whales, seed in ((3000, 201), (500, 202), (1000, 203))]


def _flukes(data: Path) -> list[Images]:
    specs = (DemoSpec(seed, whales=400, split_identities=0, wrong_labels=0, duplicates=0) for seed in (101, 102))
    unseen = [draw_demo(cache_root() / f"benchmark-flukes-{spec.seed}", spec) for spec in specs]
    return [_decode(each, SIZE, 3)[0] for each in ("demo", *unseen)]


def _omniglot(data: Path) -> list[Images]:
    """Every fourth alphabet of the background set is for validation."""
    background, names = _decode(data / "omniglot" / "images_background", (24, 24), 1)
    held_out = pd.factorize(names.str.split("/").str[0])[0] % 4 == 1
    train = background.where(~held_out)
    shuffled = np.random.default_rng(0).permutation(train.identities.max() + 1)[train.identities]
    test = _decode(data / "omniglot" / "images_evaluation", (24, 24), 1)[0]
    return [replace(train, identities=shuffled), background.where(held_out), test]


def _cows(data: Path) -> list[Images]:
    cows = _decode(data / "cows" / "train", (64, 64), 3)[0]
    return [cows.where(np.isin(cows.identities % 4, kept)) for kept in ((0, 2), (1,), (3,))]


def _decode(data: Path | str, size: tuple[int, int], channels: int) -> tuple[Images, pd.Series]:
    """The images that have a match, and their identities' names."""
    store = load_pixels(load_catalog(str(data)), size, channels)
    kept = has_match(store.catalog.table).to_numpy()
    names = store.catalog.table["identity"][kept]
    return Images(store.take(np.flatnonzero(kept)), pd.factorize(names)[0]), names


SOURCES: dict[str, Callable[[Path], list[Images]]] = {
    **{script: partial(_glyphs, script) for script in SCRIPTS},
    "whales": _whales,
    "flukes": _flukes,
    "omniglot": _omniglot,
    "cows": _cows,
}

_GLYPHS = {"backbone": BUILTIN_BACKBONE, "colour": 0.0, "orientations": 1}
_DRAWINGS = _GLYPHS | {"orientations": 8}
_FLUKES = _GLYPHS | {"colour": 0.25, "orientations": 2}
TASKS = {
    **{f"hangul-{n}": Task(f"{n:,} Hangul syllables", "hangul", _GLYPHS, n) for n in (150, 600, 1500, 6000)},
    "hangul-wrong": Task("6,000 syllables, 5% wrong labels", "hangul", _GLYPHS, wrong_labels=0.05),
    "hangul-batch-32": Task("6,000 syllables, batches of 32", "hangul", _GLYPHS | {"batch_size": 32, "lr": 0.009}),
    "han": Task("3,000 Han characters", "han", _GLYPHS),
    "whales": Task("3,000 drawn whales", "whales", _FLUKES),
    "flukes": Task("The demo's flukes", "flukes", _FLUKES),
    "omniglot": Task("Omniglot, 240 characters of 20 images", "omniglot", _DRAWINGS, 240),
    "cows": Task("23 cows", "cows", {"backbone": PHOTO_BACKBONE, "colour": 0.25, "orientations": 1}),
}
