"""A layout kept beside its snapshot, and making one in a child process."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from miner.errors import InputError
from miner.maps.layout import FEWEST_IMAGES, Layout, Step, has_embedding, lay_out
from miner.outputs import replacing
from miner.processes import Child
from miner.runs.run import Run, RunError
from miner.runs.snapshots import impostors_by_cosine, map_file, read_snapshot, snapshot_written_at
from miner.runs.verdicts import read_labelled_images

_steps: Iterator[Step | Layout] = iter(())  # in the child


def read_layout(run: Run, refresh: int) -> Layout | None:
    """None if there is none, if it is damaged, or if a resume has since written the snapshot anew."""
    with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), np.load(map_file(run, refresh)) as arrays:
        if arrays["snapshot_written_at"] == snapshot_written_at(run, refresh):
            return Layout(arrays["positions"], arrays["closest"])
    return None


def make_layout(child: Child, run: Run, refresh: int, start: Layout | None, report: Callable[[Step], object]) -> Layout:
    """Aligned with `start`. A read-only run does not keep it."""
    written = snapshot_written_at(run, refresh)
    step = child.call(_begin, run, refresh, start and start.positions)
    while isinstance(step, Step):
        report(step)
        step = child.call(_advance)
    with suppress(OSError), replacing(map_file(run, refresh)) as draft, draft.open("wb") as stream:
        np.savez(stream, positions=step.positions, closest=step.closest, snapshot_written_at=written or 0)
    return step


def _begin(run: Run, refresh: int, start: np.ndarray | None) -> Step | Layout:
    global _steps
    if (snapshot := read_snapshot(run, refresh)) is None:
        raise RunError(f"The embeddings of refresh {refresh} have just been deleted to keep to the disk budget.")
    if has_embedding(snapshot.embeddings).sum() < FEWEST_IMAGES:
        raise InputError(f"A map needs the embeddings of at least {FEWEST_IMAGES} images.")
    identities = pd.factorize(read_labelled_images(run)["identity"])[0]
    _steps = lay_out(snapshot.embeddings, impostors_by_cosine(run, snapshot.nearest), identities, start)
    return _advance()


def _advance() -> Step | Layout:
    return next(_steps)
