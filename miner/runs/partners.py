"""Who was paired with whom, over all of a run's epochs."""

from contextlib import suppress
from functools import lru_cache

import numpy as np

from miner.runs.arrays import PARTNERS
from miner.runs.history import reading
from miner.runs.run import Run, RunError
from miner.runs.status import Status


def partners_by_epoch(run: Run, status: Status, kind: str, images: np.ndarray, image_count: int) -> np.ndarray:
    """(epochs, images): each one's `matching` or `different` partner, or -1 if it had none or the file is damaged."""
    finished = _finished_epochs(run, status.uid, kind)
    partners = np.full((status.epochs_mined, len(images)), -1, np.int32)
    for epoch in range(1, status.epochs_mined + 1):
        with suppress(RunError):  # a damaged epoch is named when it is shown, and spoils no other
            chosen = finished.get(epoch)
            if chosen is None:
                chosen = _read_without_header(run, epoch, image_count)[kind]
                if epoch <= status.epochs_done:  # a resume redoes an unfinished epoch
                    finished[epoch] = chosen.copy()
            partners[epoch - 1] = chosen[images]
    return partners


def _read_without_header(run: Run, epoch: int, image_count: int) -> np.ndarray:
    """Parsing the headers would be most of the time, when there are thousands."""
    with reading(run.pairs_file(epoch)) as file:
        content = file.read_bytes()
        return np.frombuffer(content, PARTNERS, image_count, len(content) - image_count * PARTNERS.itemsize)


@lru_cache(maxsize=2)
def _finished_epochs(run: Run, uid: str, kind: str) -> dict[int, np.ndarray]:
    """Filled in by its caller, so that each epoch's file is read once."""
    return {}
