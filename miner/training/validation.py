"""Scoring each epoch on the validation images, and knowing which epoch was best."""

import numpy as np
import pandas as pd
import torch

from miner.runs.history import read_epochs
from miner.runs.recorder import Recorder
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images
from miner.scoring.metrics import Scorer, plan_protocol


class Validation:
    def __init__(self, recorder: Recorder, device: torch.device) -> None:
        self._recorder, self._device = recorder, device
        run = recorder.session.run
        self.best_epoch, self._best_score = read_status(run).best_epoch, -1.0
        images = recorder.images
        if self.best_epoch:
            best = read_epochs(run).loc[self.best_epoch]
            self._best_score = best["scalars"]["map_at_r"]
            images = read_labelled_images(run, int(best["labels_version"]))
        self._adopt(images)

    def images_needed(self) -> np.ndarray:
        """Whose embeddings `score` will read, under the labels of the epoch in progress."""
        if self._images is not self._recorder.images:
            before = self._scorer
            self._adopt(self._recorder.images)
            if self.best_epoch and not self._scorer.asks_the_same_as(before):
                self.best_epoch, self._best_score = None, -1.0
                self._recorder.session.report("note", "Verdicts changed the validation set: the best score is reset.")
        return self._scorer.images

    def score(self, embeddings: np.ndarray, results: np.ndarray) -> dict[str, float]:
        """The scores of the epoch in progress. Each query's hit or miss goes into `results`."""
        if not len(self._scorer.queries):
            return {}
        scores = self._scorer.score(embeddings, self._device, self._recorder.session.progress)
        results["hit"][scores.queries] = scores.hits
        if scores.map_at_r >= self._best_score:
            self.best_epoch, self._best_score = self._recorder.epoch, scores.map_at_r
        return {"precision_at_1": scores.precision_at_1, "map_at_r": scores.map_at_r}

    def _adopt(self, images: pd.DataFrame) -> None:
        self._images = images
        self._scorer = Scorer(images, plan_protocol(images, images["role"] == "val", images["role"] == "train"))
        self._recorder.session.describe(validation=self._scorer.describe() if len(self._scorer.queries) else "")
