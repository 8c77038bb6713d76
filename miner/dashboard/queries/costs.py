"""Exact cells and ranks of one refresh's cost matrix, worked out from its snapshot."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from miner.mining.costs import METRICS, block_costs
from miner.runs.snapshots import Snapshot


@dataclass(frozen=True, eq=False)
class RefreshCosts:
    snapshot: Snapshot
    metric: str
    codes: np.ndarray  # of each image's identity

    @property
    def exact(self) -> bool:
        """Other costs do not follow from the embeddings, so only each image's nearest impostors are known."""
        return self.metric in METRICS

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The costs of images `rows` against images `columns`: inf where forbidden, and NaN where unknown."""
        if self.exact:
            costs = block_costs(self._embeddings[rows], self._embeddings[columns], self.metric)
        else:
            costs = np.full((len(rows), len(columns)), np.nan, np.float32)
            places = pd.Index(columns).get_indexer(self.snapshot.nearest[rows].ravel()).reshape(len(rows), -1)
            row, nth = np.nonzero(places >= 0)
            costs[row, places[row, nth]] = self.snapshot.nearest_costs[rows][row, nth]
        costs[self.codes[rows, None] == self.codes[columns]] = np.inf
        return costs

    def impostors_closer(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """How many of image a[k]'s impostors cost less than b[k] does. -1 where that is not known."""
        if not self.exact:
            found = self.snapshot.nearest[a] == b[:, None]
            return np.where(found.any(axis=1), found.argmax(axis=1), -1)
        # Both metrics fall as the cosine rises, so cosines give the same ranks for less work.
        cosines = self._embeddings[a] @ self._embeddings.T
        closer = cosines > cosines[np.arange(len(a)), b][:, None]
        return np.count_nonzero(closer & self._takes_part & (self.codes[a, None] != self.codes), axis=1)

    @cached_property
    def nearest_pairs(self) -> pd.DataFrame:
        """Each image with each of its nearest impostors, as `a`, `b` and `cost`, hardest first."""
        a, nth = np.nonzero(self.snapshot.nearest >= 0)
        pairs = pd.DataFrame({"a": a, "b": self.snapshot.nearest[a, nth], "cost": self.snapshot.nearest_costs[a, nth]})
        return pairs.take(np.argsort(pairs["cost"].to_numpy())).reset_index(drop=True)

    @cached_property
    def _embeddings(self) -> np.ndarray:
        return self.snapshot.embeddings.astype(np.float32)

    @cached_property
    def _takes_part(self) -> np.ndarray:
        return np.bincount(self.snapshot.order, minlength=len(self.codes)) > 0
