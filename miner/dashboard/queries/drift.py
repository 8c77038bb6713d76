"""How the distributions of costs move over the epochs, worked out from the run's histograms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.runs.histograms import CENTRES, EDGES
from miner.runs.history import read_partners, read_results

STALENESS_BINS = 40


@dataclass(frozen=True)
class Drift:
    """The epochs that had costs. Each distribution is (epochs, bins), and each of its rows sums to one."""

    epochs: pd.DataFrame
    distributions: dict[str, np.ndarray]  # of all different pairs, the chosen different pairs and the matching ones

    def quantile(self, kind: str, share: float) -> pd.Series:
        shares = self.distributions[kind]
        below = shares.cumsum(axis=1)
        rows, bins = np.arange(len(shares)), (below >= share).argmax(axis=1)
        overshoot = (below[rows, bins] - share) / np.maximum(shares[rows, bins], 1e-12)
        return self._series(EDGES[bins + 1] - overshoot * EDGES[1])

    def random_cost(self) -> pd.Series:
        """The mean cost of a random different pair."""
        return self._series(self.distributions["all"] @ CENTRES)

    def overlap(self) -> pd.Series:
        """The area that matching and different costs share: 1 if they are alike, 0 if a threshold parts them."""
        return self._series(np.minimum(self.distributions["matching"], self.distributions["all"]).sum(axis=1))

    def harder_than_random(self) -> pd.Series:
        """The chance that a chosen pair costs less than a random one."""
        every = self.distributions["all"]
        return self._series((self.distributions["chosen"] * (1 - every.cumsum(axis=1) + every / 2)).sum(axis=1))

    def _series(self, values: np.ndarray) -> pd.Series:
        return pd.Series(values, self.epochs.index)


def read_drift(view: RunView, epochs: pd.DataFrame) -> Drift:
    """Of those of `epochs` that came after a refresh."""
    epochs = epochs[epochs["refresh"] > 0]
    histograms = {
        "all": view.refreshes["different_counts"].loc[epochs["refresh"]],
        "chosen": epochs["different_counts"],
        "matching": epochs["matching_counts"],
    }
    counts = {kind: np.array(rows.tolist(), float).reshape(-1, len(CENTRES)) for kind, rows in histograms.items()}
    return Drift(epochs, {kind: rows / rows.sum(axis=1, keepdims=True).clip(1) for kind, rows in counts.items()})


@dataclass(frozen=True)
class Staleness:
    """One epoch's different pairs, counted by their cost as mined (columns) and when trained on (rows)."""

    epoch: int
    centres: np.ndarray
    counts: np.ndarray


def read_staleness(view: RunView, epoch: int) -> Staleness | None:
    """None where the loop did not record costs as it trained."""
    if not epoch or (results := read_results(view.run, epoch)) is None:
        return None
    costs = np.stack([results["different_cost"], read_partners(view.run, epoch)["different_cost"]])
    costs = costs[:, np.isfinite(costs).all(axis=0)]
    if not costs.size:
        return None
    edges = np.linspace(costs.min(), max(costs.max(), costs.min() + 0.01), STALENESS_BINS + 1)
    return Staleness(epoch, (edges[1:] + edges[:-1]) / 2, np.histogram2d(costs[0], costs[1], [edges, edges])[0])
