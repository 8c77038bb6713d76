"""What an epoch's pairs cost when they were trained on. Against the costs as mined, it shows staleness."""

import numpy as np

from miner.errors import InputError
from miner.mining.costs import METRICS, unit_pair_costs, unit_rows
from miner.mining.pair_miner import EpochPairs


class TrainedCosts:
    """Fills the costs of `results`, which has a row for each image."""

    def __init__(self, pairs: EpochPairs, results: np.ndarray, metric: str) -> None:
        self._results, self._metric = results, metric
        self._partners = np.full((2, len(results)), -1)
        for partners, chosen in zip(self._partners, (pairs.matching, pairs.different), strict=True):
            partners[chosen[:, 0]] = chosen[:, 1]
        self._places = np.full(len(results) + 1, -1)  # in the batch at hand. The last is for "no partner"

    def add_embeddings(self, items: np.ndarray, embeddings: np.ndarray) -> None:
        """A batch's embeddings give the costs of the pairs in it, unless the cost is the user's own."""
        if self._metric not in METRICS:
            return
        self._places[items] = np.arange(len(items))
        partners = self._places[self._partners[:, items]]
        self._places[items] = -1
        kinds, a = np.nonzero(partners >= 0)
        b = partners[kinds, a]
        costs = unit_pair_costs(unit_rows(embeddings), a, b, self._metric)
        self.add_costs(np.column_stack([items[a], items[b]]), costs)

    def add_costs(self, pairs: np.ndarray, costs: np.ndarray) -> None:
        """Pairs that are not the epoch's are passed over."""
        valid = pairs.ndim == 2 and pairs.shape[1] == 2 and pairs.dtype.kind in "iu" and costs.ndim == 1
        if not valid or ((pairs < 0) | (pairs >= len(self._results))).any():
            raise InputError("record_costs takes (k, 2) positions in the labels, and k costs")
        a, b = pairs.T
        for name, partners in zip(("matching_cost", "different_cost"), self._partners, strict=True):
            chosen = partners[a] == b
            self._results[name][a[chosen]] = costs[chosen]
