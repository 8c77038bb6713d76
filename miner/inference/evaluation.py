"""Scoring a run's model on labelled data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.data.catalog import Catalog
from miner.data.splits import given_roles
from miner.errors import InputError
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.history import read_images
from miner.scoring.metrics import Protocol, Scorer, plan_protocol
from miner.training.dataset import catalog_notes


@dataclass(frozen=True)
class Evaluation:
    precision_at_1: float
    map_at_r: float
    map_at_5: float
    images: int  # that had a match to find
    identities: int
    split: str
    known_individuals: bool
    trained_on: int  # of the images scored
    checkpoint: str
    rests_on: str
    notes: list[str]

    def to_text(self) -> str:
        facts = {
            "Precision@1": f"{self.precision_at_1:.4f}",
            "MAP@R": f"{self.map_at_r:.4f}",
            "MAP@5": f"{self.map_at_5:.4f}",
            "Scored": self.rests_on,
            "Split": self.split,
            "Checkpoint": self.checkpoint,
        }
        return "\n".join(f"{name:<13}{value}" for name, value in facts.items())


def evaluate(model: Model, catalog: Catalog, split: str | None, progress: Progress) -> Evaluation:
    """Score one split, by default the test split where the data has one and else all of it."""
    split = split or ("test" if (given_roles(catalog.table) == "test").any() else "all")
    _scorer(catalog, split)  # refuses hopeless data before the long part
    catalog, embeddings = model.embed(catalog, progress)
    scorer = _scorer(catalog, split)
    scores = scorer.score(embeddings, model.network.mean.device, progress)

    trained = read_images(model.run).query("role == 'train'")
    scored = catalog.table.iloc[scores.queries]
    files = f"{catalog.root}/" + scored["path"]
    trained_on = int(files.isin(trained["root"] + "/" + trained["path"]).sum())
    familiar = scored["identity"][scored["identity"].isin(trained["identity"])].nunique()
    notes = catalog_notes(catalog)
    if trained_on:
        notes = [*notes, f"{trained_on:,} of the images scored are training images of this run, which flatters it."]
    elif familiar and not scorer.protocol.known_individuals:
        notes = [*notes, f"{familiar:,} of the identities scored are known individuals: the run trained on them."]
    return Evaluation(
        precision_at_1=scores.precision_at_1,
        map_at_r=scores.map_at_r,
        map_at_5=scores.map_at_5,
        images=len(scores.queries),
        identities=scores.identities,
        split=split,
        known_individuals=scorer.protocol.known_individuals or 2 * familiar > scores.identities,
        trained_on=trained_on,
        checkpoint=model.checkpoint,
        rests_on=("synthetic data: " if catalog.synthetic else "") + scorer.describe(),
        notes=notes,
    )


def _scorer(catalog: Catalog, split: str) -> Scorer:
    table = catalog.table
    roles = given_roles(table)
    in_split = {name: (table["split"] == name) & (table["identity"] != "") for name in ("query", "gallery", "test")}
    if split == "test" and in_split["query"].any() and (gallery := in_split["gallery"] | in_split["test"]).any():
        protocol = Protocol(np.flatnonzero(in_split["query"]), np.flatnonzero(gallery), known_individuals=False)
    else:
        protocol = plan_protocol(
            table, pd.Series(True, table.index) if split == "all" else roles == split, roles == "train"
        )
    scorer = Scorer(table, protocol)
    if not len(scorer.queries):
        part = "" if split == "all" else f"the {split} split of "
        raise InputError(f"No image in {part}{catalog.root} has a match to find, so there is nothing to score.")
    return scorer
