"""Copies of a data set with known label errors, for benchmarks/suspects.py."""

from pathlib import Path

import numpy as np
from PIL import Image

from miner.data.catalog import load_catalog
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import DemoSpec, PlantedTruth, planted_truth

ERROR_SHARE = 0.02
COPY_SHARE = 0.005


def plant_in_demo(folder: Path, seed: int) -> tuple[Path, PlantedTruth]:
    """A new draw of flukes and its label file. It has about 250 identities and 1,450 images."""
    spec = DemoSpec(seed=seed, split_identities=15, wrong_labels=29, duplicates=8)
    if not (folder / "train.csv").exists():
        draw_demo(folder, spec)
    return folder / "train.csv", planted_truth(spec)


def plant_in_folder(source: Path, folder: Path, seed: int) -> tuple[Path, PlantedTruth]:
    """A label file over links to the images of `source`, with re-saved copies of some."""
    rng = np.random.default_rng(seed)
    table = load_catalog(str(source)).table
    table["path"] = "images/" + table["path"]
    truth = PlantedTruth([], {}, [], dict(zip(table["path"], table["identity"], strict=True)))
    (folder / "copies").mkdir(parents=True, exist_ok=True)
    if not (folder / "images").exists():
        (folder / "images").symlink_to(source.absolute())

    names = table["identity"].unique()
    split = rng.choice(names, round(ERROR_SHARE * len(names)), replace=False)
    for name in split:
        rows = rng.permutation(table.index[table["identity"] == name])
        table.loc[rows[: len(rows) // 2], "identity"] = f"{name} again"
        truth.split_identities.append((name, f"{name} again"))

    unspoilt = rng.permutation(table.index[~table["path"].map(truth.identities).isin(split)])
    wrong, copied, _ = np.split(unspoilt, np.cumsum([round(share * len(table)) for share in (ERROR_SHARE, COPY_SHARE)]))
    for row in wrong:
        path, name = table.loc[row, ["path", "identity"]]
        truth.wrong_labels[path] = name
        table.loc[row, "identity"] = rng.choice(np.setdiff1d(names, [name, *split]))
    for row in copied:
        path, name = table.loc[row, ["path", "identity"]]
        copy = f"copies/{row}.jpg"
        with Image.open(folder / path) as image:
            scale = rng.uniform(0.6, 0.95)
            smaller = image.convert("L").resize((round(scale * image.width), round(scale * image.height)))
        smaller.save(folder / copy, quality=60)
        table.loc[len(table), ["path", "identity"]] = copy, name
        truth.duplicates.append((path, copy))
        truth.identities[copy] = name
    table[["path", "identity"]].to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv", truth
