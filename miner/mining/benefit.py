"""Whether mining finds impostors that random batches would have missed, from histograms of the costs."""

from typing import NamedTuple

import numpy as np

# Between the benchmark's tasks that gain little and those that gain much. docs/benchmarks.md has the figures.
HELPFUL_RATIO = 3
NEGLIGIBLE_SHARE = 0.005


class Benefit(NamedTuple):
    """How often an impostor is closer than a true match, which is when it has something to teach."""

    mined: float  # for an image's mined impostor
    random: float  # for the hardest impostor in a random batch

    @property
    def helps(self) -> bool:
        return self.mined >= max(HELPFUL_RATIO * self.random, NEGLIGIBLE_SHARE)


def estimate_benefit(matching: np.ndarray, mined: np.ndarray, impostors: np.ndarray, batch_size: int) -> Benefit:
    """From the counts, over the same bins, of an epoch's matching and different pairs and of all different pairs."""
    hardest_in_batch = 1 - (1 - _share_below_edges(impostors)) ** (batch_size - 2)
    return Benefit(_share_closer(_share_below_edges(mined), matching), _share_closer(hardest_in_batch, matching))


def _share_below_edges(counts: np.ndarray) -> np.ndarray:
    return np.append(0, counts.cumsum()) / counts.sum()


def _share_closer(below_edges: np.ndarray, matching: np.ndarray) -> float:
    """Within a bin, either is as likely to be the closer."""
    return float(np.average((below_edges[:-1] + below_edges[1:]) / 2, weights=matching))
