"""How the distributions of costs move over the epochs, worked out from the run's histograms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.mining.histograms import BINS, UNIT_RANGE, CostRange, bin_centres, bin_edges, rebin
from miner.runs.history import read_partners, read_results

STALENESS_BINS = 40


@dataclass(frozen=True)
class Drift:
    """The epochs that had costs. Each distribution is (epochs, bins), and each of its rows sums to one."""

    epochs: pd.DataFrame
    distributions: dict[str, np.ndarray]  # of all different pairs, the chosen different pairs and the matching ones
    cost_range: CostRange

    @property
    def centres(self) -> np.ndarray:
        return bin_centres(self.cost_range)

    @property
    def comparable(self) -> pd.Index:
        """The epochs that show the trend. Costs from the training batches are often augmented, so they run apart
        from those of a full pass, and count only where there are too few passes."""
        passes = self.epochs.index[self.epochs["source"] == "pass"]
        return passes if len(passes) > 1 else self.epochs.index

    def quantile(self, kind: str, share: float) -> pd.Series:
        shares, edges = self.distributions[kind], bin_edges(self.cost_range)
        below = shares.cumsum(axis=1)
        rows, bins = np.arange(len(shares)), (below >= share).argmax(axis=1)
        overshoot = (below[rows, bins] - share) / np.maximum(shares[rows, bins], 1e-12)
        return self._series(edges[bins + 1] - overshoot * (edges[1] - edges[0]))

    def random_cost(self) -> pd.Series:
        """The mean cost of a random different pair."""
        return self._series(self.distributions["all"] @ self.centres)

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
    """Of those of `epochs` that came after a refresh. A distribution that is not known is NaN."""
    epochs = epochs[epochs["refresh"] > 0]
    refreshes = view.refreshes.loc[epochs["refresh"]]
    ranges = list(zip(refreshes["cost_low"], refreshes["cost_high"], strict=True))
    whole = (refreshes["cost_low"].min(), refreshes["cost_high"].max()) if ranges else UNIT_RANGE

    def shares(histograms: pd.Series) -> np.ndarray:
        rows = [row if own == whole else rebin(row, own, whole) for row, own in zip(histograms, ranges, strict=True)]
        counts = np.array(rows, float).reshape(-1, BINS)
        totals = counts.sum(axis=1, keepdims=True)
        return counts / np.where(totals > 0, totals, np.nan)

    # An epoch that mined on newer costs than its refresh's has its own sample of random pairs.
    sampled = (epochs["source"] == "batches") & epochs["random_counts"].notna()
    histograms = {
        "all": epochs["random_counts"].where(sampled, refreshes["different_counts"].set_axis(epochs.index)),
        "chosen": epochs["different_counts"],
        "matching": epochs["matching_counts"],
    }
    return Drift(epochs, {kind: shares(rows) for kind, rows in histograms.items()}, whole)


def typical_cost(refresh: pd.Series) -> float:
    """The median cost of a refresh's different pairs."""
    below = np.r_[0, refresh["different_counts"].cumsum()]
    return float(np.interp(below[-1] / 2, below, bin_edges((refresh["cost_low"], refresh["cost_high"]))))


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
    edges = np.histogram_bin_edges(costs.astype(float), STALENESS_BINS)
    return Staleness(epoch, (edges[1:] + edges[:-1]) / 2, np.histogram2d(costs[0], costs[1], [edges, edges])[0])
