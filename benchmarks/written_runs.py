"""Long runs to show, written and not trained: synthetic embeddings, random pairs and the demo's thumbnails."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from miner import PairMiner
from miner.data.catalog import load_catalog
from miner.data.images import thumbnail_bytes
from miner.data.options import DEMO
from miner.runs import records
from miner.runs.arrays import VALIDATION, blank_results
from miner.runs.events import add_event
from miner.runs.run import Run, insert
from miner.runs.settings import Settings, write_settings
from miner.runs.status import read_status, update_status
from miner.runs.thumbnails import add_thumbnails

SNAPSHOTS_KEPT = 120
WRONG_LABELS = 20  # so that Review has suspects to page through


def write_run(folder: Path, images: int, epochs: int) -> Run:
    rng, labels = np.random.default_rng(0), np.arange(images) // 4
    shown = np.where(rng.random(images) < WRONG_LABELS / images, rng.permutation(labels), labels)
    embeddings = rng.normal(size=(images, 16))[shown] @ rng.normal(size=(16, 128)) + rng.normal(0, 2, (images, 128))
    run = Run.create(folder, synthetic=True, epochs_planned=epochs, mode="lap", hardness=1)
    write_settings(run.settings_file, Settings(), Settings())
    names = {"path": [f"{image:08x}.jpg" for image in range(images)], "identity": [f"w_{n:05x}" for n in labels]}
    held_out = np.arange(images // 40 * 4)
    roles = np.where(np.arange(images) < len(held_out), "val", "train")
    records.record_images(run, pd.DataFrame(names).assign(role=roles))
    update_status(run, validation=f"{len(held_out):,} images")
    thumbnails = [thumbnail_bytes(file) for file, _ in load_catalog(DEMO).crops()[:500]]
    add_thumbnails(run, range(images), lambda image: thumbnails[image % len(thumbnails)])
    write_refreshes(run, labels, embeddings, (epochs + 1) // 2)

    pair_miner = PairMiner(labels, mode="random")
    pair_miner.refresh(embeddings)
    choices = [replace(pair_miner.next_epoch(), mode="lap", solver="auction", scans=2.0) for _ in range(5)]
    results = blank_results(images)
    for epoch in range(1, epochs + 1):
        pairs = choices[epoch % len(choices)]
        records.record_pairs(run, epoch, (epoch + 1) // 2, pairs, images, labels_version=0, embed_seconds=4)
        results["different_cost"] = pairs.different_costs + rng.normal(0, 0.05, images)
        scores = {"loss": epoch**-0.5, "precision_at_1": 1 - 0.5 * epoch**-0.3, "map_at_r": 1 - 0.8 * epoch**-0.2}
        validation = random_validation(held_out, rng)
        results["hit"][held_out] = validation["rank"] == 1
        records.record_validation(run, epoch, {"validation": validation})
        records.record_outcome(run, epoch, scores, results, record_seconds=0.1, train_seconds=30)
    update_status(run, state="finished")
    return run


def random_validation(queries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.zeros(len(queries), VALIDATION)
    rows["image"], rows["match"], rows["rank"] = queries, queries ^ 1, rng.geometric(0.7, len(queries))
    rows["nearest"] = rng.choice(queries, (len(queries), 5))
    return rows


def write_refreshes(run: Run, labels: np.ndarray, embeddings: np.ndarray, count: int) -> None:
    """One every two epochs. The newest keep a snapshot, each a link to the first."""
    surveyor = PairMiner(labels)
    surveyor.refresh(embeddings)
    records.record_refresh(run, 1, 1, "start", embeddings, surveyor.survey())
    first = dict(run.query("SELECT * FROM refreshes")[0])
    with run.transaction() as database:
        for refresh in range(2, count + 1):
            insert(database, "refreshes", **first | {"refresh": refresh, "first_epoch": 2 * refresh - 1})
            add_event(database, "refresh", f"Refresh {refresh}")
            if refresh > count - SNAPSHOTS_KEPT:
                os.link(run.snapshot_file(1), run.snapshot_file(refresh))


def write_control(run: Run, folder: Path) -> Run:
    """A copy that passes for a fork of `run`, which its Compare page then opens with."""
    shutil.copytree(run.folder, folder, copy_function=os.link, ignore=shutil.ignore_patterns(run.database_file.name))
    shutil.copy(run.database_file, folder)
    control = Run.open(folder)
    update_status(
        control, uid="control", forked_from=run.name, forked_from_uid=read_status(run).uid, forked_after_epoch=0
    )
    pretend_trained_apart(control)
    return control


def pretend_trained_apart(control: Run) -> None:
    """A comparison leaves out the epochs that two runs finished at the same time, as being one training."""
    with control.transaction() as database:
        database.execute("UPDATE epochs SET finished_at = finished_at + 1")
