"""What a run's validation asks, in a form that holds across runs: images are known by content, not by path."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.digests import file_digest
from miner.data.words import count_of
from miner.names import BOX_COLUMNS
from miner.runs.run import Run, RunError
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images
from miner.scoring.protocols import validation_protocol

_IMAGE = ["digest", *BOX_COLUMNS]  # a photo of two animals has two boxes
_GROUPINGS = {"identity": "identities", "view": "views", "encounter": "encounters"}


@dataclass(frozen=True, eq=False)
class ValidationTask:
    """Rows of the run's images, indexed by image id and sorted by content."""

    queries: pd.DataFrame
    gallery: pd.DataFrame

    def difference(self, other: ValidationTask) -> str:
        """Why scores on the two cannot be compared, or "" if they can."""
        for ours, theirs, what in (
            (self.queries, other.queries, "validate on"),
            (self.gallery, other.gallery, "look their validation images up among"),
        ):
            if ours["digest"].tolist() != theirs["digest"].tolist():
                shared = min(ours["digest"].isin(theirs["digest"]).sum(), theirs["digest"].isin(ours["digest"]).sum())
                counts = f"{len(ours):,} and {len(theirs):,}, with {count_of(shared, 'image')} in common"
                return f"they {what} different images ({counts})"
        ours, theirs = (pd.concat([task.queries, task.gallery]) for task in (self, other))
        if not np.array_equal(ours[BOX_COLUMNS], theirs[BOX_COLUMNS], equal_nan=True):
            return "they crop their validation images to different boxes"
        for column, groups in _GROUPINGS.items():
            if not np.array_equal(_grouping(ours[column]), _grouping(theirs[column])):
                return f"they group their validation images into different {groups}"
        return ""


def read_validation_task(run: Run, labels_version: int) -> ValidationTask:
    return _read(run, read_status(run).uid, labels_version)


@lru_cache(maxsize=8)  # a page compares again at every epoch, and files may have to be read
def _read(run: Run, uid: str, labels_version: int) -> ValidationTask:
    images = read_labelled_images(run, labels_version)
    protocol = validation_protocol(images)
    used = images.iloc[np.union1d(protocol.queries, protocol.gallery)]
    digests = [_content(run, *image) for image in zip(used["digest"], used["root"], used["path"], strict=True)]
    used = used.assign(digest=digests).sort_values([*_IMAGE, "identity", "path"])
    return ValidationTask(used[used.index.isin(protocol.queries)], used[used.index.isin(protocol.gallery)])


def _content(run: Run, digest: str, root: str, path: str) -> str:
    """Older runs and own loops store no digest, so their files are read now. An item with no file is its text."""
    if digest or not root:
        return digest or path
    try:
        return file_digest(Path(root, path))
    except OSError as error:
        raise RunError(
            f"Cannot tell which images {run.name} validates on: {Path(root, path)} cannot be read ({error.strerror})."
        ) from error


def _grouping(names: pd.Series) -> np.ndarray:
    """Which rows share a name, whatever the names are."""
    return pd.factorize(names.mask(names == ""))[0]
