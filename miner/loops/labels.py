"""A loop's labels under the reviewer's verdicts."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.mining.pair_miner import PairMiner
from miner.runs.history import read_epochs
from miner.runs.session import Session
from miner.runs.verdicts import apply_verdicts, read_verdicts


def training_labels(images: pd.DataFrame) -> np.ndarray:
    """Each image's identity, or None where it is unknown or the image is not for training."""
    trains = (images["role"] == "train") & (images["identity"] != "")
    return images["identity"].astype(object).where(trains, None).to_numpy()


class Labels:
    """`images` is the run's table at `version`, and `codes` its identities as integers, with -1 for none."""

    def __init__(self, session: Session, pair_miner: PairMiner, images: pd.DataFrame) -> None:
        self._session, self._miner, self._given = session, pair_miner, images
        # Fixed once, as a classifier's rows depend on them.
        self._code_of = _whole_numbers(pair_miner.labels, images["identity"]) or {
            name: code for code, name in enumerate(images["identity"][images["identity"] != ""].unique())
        }
        self.version = self._newest_seen = 0
        self._take(images)

    def update(self, version: int, epoch: int) -> None:
        """Apply the verdicts up to `version`, from `epoch` on."""
        if version == self._newest_seen:
            return
        self._newest_seen, run = version, self._session.run
        verdicts = read_verdicts(run, version)
        images = apply_verdicts(self._given, verdicts)
        try:
            self._miner.relabel(training_labels(images))
        except InputError as error:
            self._session.report("warning", f"The verdicts leave nothing to train on, so the labels stay: {error}.")
            return
        self.version = version
        self._take(images)
        if version not in read_epochs(run)["labels_version"].to_numpy():
            self._session.report("note", f"Labels changed from epoch {epoch}. Verdicts in force: {len(verdicts)}.")

    def _take(self, images: pd.DataFrame) -> None:
        self.images = images
        self.codes = np.array([self._code_of.get(name, -1) for name in images["identity"].tolist()], np.int64)
        self.codes.flags.writeable = False


def _whole_numbers(labels: Sequence[Any], names: pd.Series) -> dict[str, int]:
    """Each name's label, if every label is a whole number. With gaps, pandas holds those as floats."""
    known = {name: label for name, label in zip(names.tolist(), labels, strict=True) if label is not None}
    whole = all(isinstance(label, Real) and label % 1 == 0 and abs(float(label)) < 2**63 for label in known.values())
    return {name: int(label) for name, label in known.items()} if whole else {}
