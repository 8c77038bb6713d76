"""Writes the demo as a Kaggle download would unpack: `train.csv` beside a `train` folder of JPEGs."""

from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance

from miner.data.cache_folder import cache_root, locked
from miner.data.demo.fluke import draw_fluke
from miner.data.demo.photo import draw_photo
from miner.data.demo.plan import DemoSpec, Photo, plan_demo
from miner.processes import map_in_parallel
from miner.progress import Progress, silent

_VERSION = 2  # raise it when the drawing changes
_FAMILY, _WHALE, _SHOT = 1, 2, 3  # separate random streams


def demo_label_file(progress: Progress = silent) -> Path:
    """The default demo, drawn into the cache unless it is all there."""
    folder = cache_root() / f"demo-v{_VERSION}"
    spec = DemoSpec()
    with locked(folder, progress):
        drawn = {path.name for path in folder.glob("train/*.jpg")}
        if (folder / "train.csv").exists() and drawn >= {photo.path for photo in plan_demo(spec).photos}:
            return folder / "train.csv"
        return draw_demo(folder, spec, progress)


def draw_demo(folder: Path, spec: DemoSpec, progress: Progress = silent) -> Path:
    """Draws a set of flukes into `folder`, and returns its label file, which is written last."""
    plan = plan_demo(spec)
    label_file, images = folder / "train.csv", folder / "train"
    label_file.unlink(missing_ok=True)
    images.mkdir(parents=True, exist_ok=True)
    albums = groupby(plan.photos, key=lambda photo: photo.whale)
    jobs = [(images, spec.seed, plan.families[whale], list(photos)) for whale, photos in albums]
    list(map_in_parallel(draw_album, jobs, "Drawing synthetic whales", progress, batch_size=4))
    draft = folder / "train.csv.part"
    rows = sorted(f"{photo.path},{photo.label}\n" for photo in plan.photos)
    draft.write_text("Image,Id\n" + "".join(rows), encoding="utf-8")
    return draft.replace(label_file)


def draw_album(folder: Path, seed: int, family: int, photos: list[Photo]) -> None:
    whale = photos[0].whale
    fluke = draw_fluke(np.random.default_rng([seed, _FAMILY, family]), np.random.default_rng([seed, _WHALE, whale]))
    for photo in photos:
        image = draw_photo(fluke, np.random.default_rng([seed, _SHOT, whale, photo.shot]))
        if photo.is_copy:  # as if it had been touched up and sent by mail
            image = ImageEnhance.Brightness(image.resize((240, 120), Image.Resampling.LANCZOS)).enhance(1.05)
        image.save(folder / photo.path, quality=65 if photo.is_copy else 85)
