"""Recording a user's own training loop as an ordinary run."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.loops.epochs import EpochTracker
from miner.loops.labels import training_labels
from miner.loops.monitor import Monitor
from miner.loops.ranks import Ranks
from miner.loops.tensorboard import require_tensorboard
from miner.mining.arrays import as_real_array
from miner.mining.pair_miner import EpochPairs, PairMiner
from miner.runs.history import read_images
from miner.runs.records import record_images
from miner.runs.run import Run, RunError
from miner.runs.session import Session, Stopped
from miner.runs.settings import DEFAULT_DISK_BUDGET_MB, DEFAULT_REFRESH_EVERY
from miner.runs.status import read_status, update_status
from miner.runs.thumbnails import add_thumbnails

# Each epoch, this many of the hardest pairs of each kind get thumbnails. The dashboard makes others from the files.
PAIRS_WITH_THUMBNAILS = 48


@contextmanager
def watch(
    folder: str | Path,
    pair_miner: PairMiner,
    *,
    paths: Sequence[str | Path] | None = None,
    texts: Sequence[str] | None = None,
    validation: Any = None,
    epochs: int | None = None,
    refresh_every: int = DEFAULT_REFRESH_EVERY,
    disk_budget_mb: float = DEFAULT_DISK_BUDGET_MB,
    tensorboard: bool = False,
    resume: bool = False,
) -> Iterator[Monitor]:
    """Record the enclosed loop in `folder`. The dashboard's Stop leaves the block, and the program goes on after it.

    `paths` are the items' image files, or `texts` what to show in their place. `validation` gives the items to keep
    out of training and score, as positions or a mask. `epochs` is the planned number, for the progress bar. Without
    `resume`, the folder must be new.
    """
    if refresh_every < 1:
        raise InputError(f"refresh_every must be at least 1, not {refresh_every!r}")
    if tensorboard:
        require_tensorboard()
    ranks = Ranks()
    tracker: EpochTracker | None = None
    with suppress(Stopped), ExitStack() as stack:

        def start() -> None:
            nonlocal tracker
            items = _items(pair_miner, paths, texts, validation)
            run = _reopen(folder, items) if resume and Run(Path(folder)).database_file.exists() else None
            if run is None:
                controls = {"mode": pair_miner.mode, "hardness": pair_miner.hardness}
                run = Run.create(folder, own_loop=True, metric=pair_miner.metric, **controls)
                record_images(run, items)
            session = stack.enter_context(Session(run))
            update_status(run, epochs_planned=epochs)
            images = read_images(run)
            background = session.cleanups.enter_context(ThreadPoolExecutor(1, "pair-miner-thumbnails"))
            tracker = EpochTracker(
                session,
                pair_miner,
                images,
                refresh_every=refresh_every,
                disk_budget_mb=disk_budget_mb,
                tensorboard=tensorboard,
                on_pairs=lambda pairs: paths is None or background.submit(_store_thumbnails, run, images, pairs),
            )
            session.report("state", f"Started, with {len(pair_miner.participants):,} items that can be paired.")
            for sentence in tracker.controls.overrides:
                warnings.warn(f"{folder}: {sentence} To change it, set it on the miner now.", stacklevel=5)

        ranks.on_rank_zero(start)
        monitor = Monitor(tracker, ranks)
        yield monitor
        monitor.end_open_epoch()


def _items(
    pair_miner: PairMiner, paths: Sequence[Any] | None, texts: Sequence[Any] | None, validation: Any
) -> pd.DataFrame:
    labels = pair_miner.labels
    identities = ["" if label is None else str(label) for label in labels]
    if len(set(identities)) < len(set(labels)):
        raise InputError("labels must differ as text too, as a run stores them so: 1 and '1' do not")
    if paths is not None and texts is not None:
        raise InputError("give paths or texts, not both")
    for name, values in (("paths", paths), ("texts", texts)):
        if values is not None and len(values) != len(identities):
            raise InputError(f"{name} must have one value for each of the {len(identities)} labels, not {len(values)}")
    if paths is None:
        root, names = "", [f"item {i}" for i in range(len(identities))] if texts is None else list(map(str, texts))
    else:
        files = [os.path.abspath(path) for path in paths]  # noqa: PTH100 (a Path for each would take seconds)
        root = os.path.commonpath({file.rpartition(os.sep)[0] + os.sep for file in files})
        names = [file[len(root) :].replace(os.sep, "/").lstrip("/") for file in files]
    items = pd.DataFrame({"path": names, "root": root, "identity": identities, "role": "train"})
    if validation is not None:
        items.loc[_positions(validation, len(items)), "role"] = "val"
        pair_miner.relabel(training_labels(items))  # refuses a split that leaves nothing to train on
    return items


def _positions(validation: Any, items: int) -> np.ndarray:
    chosen = as_real_array(validation, "validation")
    if chosen.shape == (items,) and np.isin(chosen, (0, 1)).all():
        return np.flatnonzero(chosen)
    whole = chosen.ndim == 1 and chosen.dtype.kind in "iu" and len(np.unique(chosen)) == len(chosen)
    if not whole or ((chosen < 0) | (chosen >= items)).any():
        raise InputError(f"validation must be distinct positions from 0 to {items - 1}, or a mask of {items} booleans")
    return chosen


def _reopen(folder: str | Path, items: pd.DataFrame) -> Run:
    run = Run.open(folder)
    if not read_status(run).own_loop:
        raise RunError(f"{folder} is a run of `pair-miner train`. Continue it with `pair-miner resume`.")
    recorded = read_images(run)
    if any(recorded[column].tolist() != items[column].tolist() for column in ("path", "identity", "role")):
        raise RunError(
            f"{folder} was recorded with other items, labels or validation, so it cannot be resumed with these."
        )
    return run


def _store_thumbnails(run: Run, items: pd.DataFrame, pairs: EpochPairs) -> None:
    from miner.data.images import thumbnail_bytes

    def thumbnail(image: int) -> bytes | None:
        with suppress(InputError):
            return thumbnail_bytes(Path(items["root"][image], items["path"][image]))
        return None

    different = pairs.different[np.argsort(pairs.different_costs)[:PAIRS_WITH_THUMBNAILS]]
    matching = pairs.matching[np.argsort(-pairs.matching_costs)[:PAIRS_WITH_THUMBNAILS]]
    add_thumbnails(run, np.unique([different, matching]).tolist(), thumbnail)
