"""The suspects that a reviewer works through."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from miner.dashboard.queries.background import Job, Worker
from miner.dashboard.queries.run_view import RunView
from miner.processes import Child
from miner.review.suspects import find_suspects, still_open
from miner.runs.run import Run
from miner.runs.verdicts import Verdict, read_verdicts


@dataclass(frozen=True, eq=False)
class Search:
    """One search for label errors. A reviewer keeps it while the model trains on, so that its order stays."""

    uid: str
    refresh: int
    verdicts: frozenset[int]  # those that stood then, whose suspects it left out
    suspects: pd.DataFrame

    def holds_for(self, view: RunView) -> bool:
        return self.uid == view.status.uid and self.verdicts <= _standing(view.run)

    def open_suspects(self, view: RunView) -> pd.DataFrame:
        """Those that no verdict has settled."""
        return still_open(self.suspects, view.corrected.images, read_verdicts(view.run))


WORKER: Worker[Search] = Worker(remembered=2)
# Up to this many images, a search takes less time than starting a process, and needs no Numba.
MOST_IMAGES_IN_PLACE = 4000


def request_search(view: RunView) -> Job[Search] | None:
    """With the newest model and labels. None while the worker is busy with another."""
    key = view.run, view.status.uid, view.status.refreshes, _standing(view.run)
    if len(view.images) <= MOST_IMAGES_IN_PLACE:
        return Job(result=_search(*key))

    def work(child: Child, job: Job[Search]) -> Search:
        job.task, job.share = "Looking for label errors", 0.3
        return Search(*key[1:], child.call(find_suspects, view.run))

    return WORKER.request(key, work)


def position_of(suspects: pd.DataFrame, images: pd.DataFrame, verdict: Verdict) -> int | None:
    """Of the suspect that a verdict was about. A later search may show two identities by other images."""
    a, b, pair = suspects["a"].to_numpy(), suspects["b"].to_numpy(), [verdict.a, verdict.b]
    codes = images["code"].to_numpy()
    same_images = np.isin(a, pair) & np.isin(b, pair)
    same_identities = np.isin(codes[a], codes[pair]) & np.isin(codes[b], codes[pair])
    found = [*np.flatnonzero(same_images), *np.flatnonzero(same_identities)]
    return int(found[0]) if found else None


def _standing(run: Run) -> frozenset[int]:
    return frozenset(verdict.id for verdict in read_verdicts(run))


@lru_cache(maxsize=2)
def _search(run: Run, uid: str, refresh: int, verdicts: frozenset[int]) -> Search:
    return Search(uid, refresh, verdicts, find_suspects(run))
