"""Scoring a run's model on labelled data."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from miner.data.catalog import Catalog
from miner.data.splits import given_roles
from miner.errors import InputError
from miner.inference.embedding import embed_catalog
from miner.inference.run_images import catalog_files, copies_in_run, located
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.lineage import inherited_training_images, training_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.verdicts import read_labelled_images
from miner.scoring.metrics import Scorer, Scores
from miner.scoring.protocols import plan_protocol
from miner.scoring.ranking import TOP

COLUMNS = [
    *("image", "identity", "rank", "average_precision", "match", "match_score"),
    *(f"{name}_{place + 1}" for place in range(TOP) for name in ("identity", "score", "nearest")),
]
_QUERY_FLAGS = ["query", "gallery", "both", "neither"]


@dataclass(frozen=True)
class Evaluation:
    precision_at_1: float
    top_5_accuracy: float
    mean_average_precision: float
    map_at_r: float
    map_at_5: float
    chance: float  # the precision@1 of guessing
    images: int  # that had a match to find
    identities: int
    split: str
    known_individuals: bool
    camera_rule: bool
    trained_on: int  # of the images scored
    checkpoint: str
    rests_on: str
    notes: list[str]
    rows: pd.DataFrame  # one for each image scored, with `COLUMNS`

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name != "rows"}

    def facts(self) -> dict[str, str]:
        return {
            "Precision@1": f"{self.precision_at_1:.4f}",
            "Top-5": f"{self.top_5_accuracy:.4f}",
            "mAP": f"{self.mean_average_precision:.4f}",
            "MAP@R": f"{self.map_at_r:.4f}",
            "MAP@5": f"{self.map_at_5:.4f}",
            "Chance": f"{self.chance:.4f}",
            "Scored": self.rests_on,
            "Split": self.split,
            "Checkpoint": self.checkpoint,
        }


def evaluate(model: Model, catalog: Catalog, split: str | None, progress: Progress) -> Evaluation:
    """Score one split. By default that is the test split, or else the one with query flags, or else all the data."""
    catalog = replace(catalog, table=_table_for(split, catalog, model.run, progress))
    split = split or _default_split(catalog.table)
    _scorer(catalog, split)  # refuses hopeless data before the long part
    embedded = embed_catalog(model, catalog, progress)
    catalog, table = embedded.catalog, embedded.catalog.table
    scorer = _scorer(catalog, split)
    scores = scorer.score(embedded.embeddings, model.network.mean.device, progress)

    trained = located(model.run, training_images(model.run), progress)
    inherited = inherited_training_images(read_settings(model.run.settings_file).init)
    files, digests = (np.take(values, scores.queries).tolist() for values in (catalog_files(catalog), embedded.digests))
    trained_on = copies_in_run(pd.concat([trained, *inherited], ignore_index=True), files, digests)["file"].nunique()
    scored = table["identity"].iloc[scores.queries]
    familiar = scored[scored.isin(trained["identity"])].nunique()
    notes = [*catalog.all_notes()]
    if trained_on:
        notes.append(f"{trained_on:,} of the images scored are training images of this run, which flatters it.")
    elif familiar and not scorer.protocol.known_individuals:
        notes.append(f"{familiar:,} of the identities scored are known individuals: the run trained on them.")
    if copied := _found_their_copy(scores, embedded.digests, table):
        notes.append(f"{copied:,} of the images scored were matched with a copy of themselves, which flatters the run.")
    by_rule = ", leaving out matches from the same camera (Market-1501's rule)" if catalog.camera_rule else ""
    return Evaluation(
        precision_at_1=scores.precision_at_1,
        top_5_accuracy=scores.top_5_accuracy,
        mean_average_precision=scores.mean_average_precision,
        map_at_r=scores.map_at_r,
        map_at_5=scores.map_at_5,
        chance=scorer.chance,
        images=len(scores.queries),
        identities=scores.identities,
        split=split,
        known_individuals=scorer.protocol.known_individuals or 2 * familiar > scores.identities,
        camera_rule=catalog.camera_rule,
        trained_on=trained_on,
        checkpoint=model.checkpoint,
        rests_on=("synthetic data: " if catalog.synthetic else "") + scorer.describe() + by_rule,
        notes=notes,
        rows=_rows(scores, table),
    )


def _default_split(table: pd.DataFrame) -> str:
    roles = given_roles(table)
    if (roles == "test").any():
        return "test"
    return "val" if ((roles == "val") & table["scored_as"].isin(["query", "both"])).any() else "all"


def _table_for(split: str | None, catalog: Catalog, run: Run, progress: Progress) -> pd.DataFrame:
    table = catalog.table
    if split == "all":  # every image is scored, whatever its flags
        return table.assign(split="", scored_as=table["scored_as"].replace(_QUERY_FLAGS, ""))
    if split == "val" and not (table["split"] == "val").any():  # then it means the images that the run held out
        images = located(run, read_labelled_images(run), progress)
        held_out = copies_in_run(images[images["role"] == "val"], catalog_files(catalog)[: len(table)])["file"]
        return table.assign(split=table["split"].mask(table.index.isin(held_out), "val"))
    return table


def _scorer(catalog: Catalog, split: str) -> Scorer:
    table = catalog.table
    roles = given_roles(table)
    scored = pd.Series(True, table.index) if split == "all" else roles == split
    if not scored.any():
        raise InputError(f"The data in {catalog.root} has no {split} split.")
    scorer = Scorer(table, plan_protocol(table, scored, roles == "train"))
    if not len(scorer.queries):
        part = "" if split == "all" else f"the {split} split of "
        raise InputError(f"No image in {part}{catalog.root} has a match to find, so there is nothing to score.")
    return scorer


def _found_their_copy(scores: Scores, digests: list[str], table: pd.DataFrame) -> int:
    contents, paths = np.array(digests), table["path"].to_numpy(object)
    query, match = scores.queries, scores.first_match
    return int((scores.hits & (contents[query] == contents[match]) & (paths[query] != paths[match])).sum())


def _rows(scores: Scores, table: pd.DataFrame) -> pd.DataFrame:
    # Row -1, which stands for no image, is the blank at the end.
    paths, identities = (np.append(table[column].to_numpy(object), "") for column in ("path", "identity"))
    columns = [paths[scores.queries], identities[scores.queries], scores.ranks, scores.average_precisions]
    columns += [paths[scores.first_match], scores.first_match_similarity]
    for nearest, similarities in zip(scores.nearest.T, scores.similarities.T, strict=True):
        columns += [identities[nearest], similarities, paths[nearest]]
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)))
