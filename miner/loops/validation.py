"""Scoring each epoch on the validation images, and knowing which epoch was best."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.mining.arrays import is_tensor, spread_evenly
from miner.mining.costs import unit_rows
from miner.mining.embeddings import checked_embeddings
from miner.runs.arrays import VALIDATION
from miner.runs.history import read_epochs
from miner.runs.records import record_validation
from miner.runs.session import Session
from miner.runs.status import read_status, update_status
from miner.runs.verdicts import read_labelled_images
from miner.scoring.protocols import Matches, plan_protocol, with_training_distractors

if TYPE_CHECKING:
    from miner.scoring.metrics import Scores

# Each one is embedded again every epoch.
MOST_DISTRACTORS = 2000


class Validation:
    def __init__(self, session: Session, images: pd.DataFrame) -> None:
        self._session, run = session, session.run
        self.best_epoch, self._best_score = read_status(run).best_epoch, -1.0
        if self.best_epoch:
            best = read_epochs(run).loc[self.best_epoch]
            self._best_score = best["scalars"].get("map_at_r", -1.0)
            images = read_labelled_images(run, int(best["labels_version"]))
        self._plan(images)

    def use_labels(self, images: pd.DataFrame) -> None:
        if images is self._images:
            return
        before = self._matches
        self._plan(images)
        if self.best_epoch and not self._matches.asks_the_same_as(before):
            self.best_epoch, self._best_score = None, -1.0
            self._session.report("note", "Verdicts changed the validation set: the best score is reset.")

    def score(self, embeddings: Any, epoch: int, results: np.ndarray) -> dict[str, float]:
        """`embeddings` are those of `items`. Each query's own scores go into `results`."""
        if not len(self.items):
            raise InputError("validate needs validation items with a match to find: pass `validation` to watch")
        import torch

        from miner.scoring.metrics import Scorer

        rows = checked_embeddings(embeddings, len(self.items), "of monitor.validation_items", directions=True)
        everyone = np.zeros((len(self._images), rows.shape[1]), np.float32)
        everyone[self.items] = unit_rows(rows)
        device = embeddings.device if is_tensor(embeddings) else torch.device("cpu")
        scored = {
            name: Scorer(self._images, protocol).score(everyone, device, self._session.progress)
            for name, protocol in self._protocols.items()
        }
        record_validation(self._session.run, epoch, {name: _by_query(scores) for name, scores in scored.items()})
        main = scored["validation"]
        results["hit"][main.queries] = main.hits
        results["average_precision"][main.queries] = main.average_precisions_at_r
        if epoch and main.map_at_r >= self._best_score:
            self.best_epoch, self._best_score = epoch, main.map_at_r
        scalars = {"precision_at_1": main.precision_at_1, "map_at_r": main.map_at_r}
        if "with_distractors" in scored:
            scalars["precision_at_1_with_distractors"] = scored["with_distractors"].precision_at_1
        return scalars

    @property
    def chance(self) -> float:
        return self._matches.chance

    def _plan(self, images: pd.DataFrame) -> None:
        training = images["role"] == "train"
        protocol = plan_protocol(images, images["role"] == "val", training)
        self._images, self._matches, self._protocols = images, Matches(images, protocol), {"validation": protocol}
        self.items = np.empty(0, np.int64)  # whose embeddings `score` takes
        if len(self._matches.queries):
            named = np.flatnonzero(training & (images["identity"] != ""))
            sampled = pd.Series(images.index.isin(named[spread_evenly(len(named), MOST_DISTRACTORS)]), images.index)
            if larger := with_training_distractors(images, protocol, sampled):
                self._protocols["with_distractors"] = larger
            self.items = np.union1d(self._matches.queries, (larger or protocol).gallery)
        update_status(self._session.run, validation=self._matches.describe() if len(self.items) else "")


def _by_query(scores: Scores) -> np.ndarray:
    rows = np.empty(len(scores.queries), VALIDATION)
    rows["image"], rows["rank"] = scores.queries, scores.ranks
    rows["match"], rows["match_similarity"] = scores.first_match, scores.first_match_similarity
    rows["nearest"], rows["similarities"] = scores.nearest, scores.similarities
    return rows
