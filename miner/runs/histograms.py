"""Cost histograms, and the match probabilities that they imply."""

from typing import NamedTuple

import numpy as np

from miner.mining.histograms import bin_centres

CENTRES = bin_centres()
# The model rejects a pair outright when its match probability is below this.
REJECTED = 0.01


def to_blob(counts: np.ndarray) -> bytes:
    return np.rint(counts).astype("<i8").tobytes()


def from_blob(blob: bytes) -> np.ndarray:
    return np.frombuffer(blob, "<i8")


class Calibration(NamedTuple):
    """Turns costs into match probabilities. With no fit, a cost is already one minus the probability."""

    even_cost: float | None = None
    slope: float | None = None

    def probability(self, costs: np.ndarray) -> np.ndarray:
        if self.even_cost is None or self.slope is None:
            return 1 - costs
        return _sigmoid(self.slope * (self.even_cost - costs))

    def saturation(self, counts: np.ndarray) -> float | None:
        """The share of a histogram's pairs that the model rejects outright."""
        return float(counts[self.probability(CENTRES) < REJECTED].sum() / counts.sum()) if counts.any() else None


def fit_calibration(matching_counts: np.ndarray, different_counts: np.ndarray) -> Calibration:
    """Logistic regression of matching on cost, with both kinds of pair weighted equally, as in an epoch."""
    matching, different = (counts / max(counts.sum(), 1) for counts in (matching_counts, different_counts))
    middle = float((matching + different) @ CENTRES / 2)
    features = np.stack([np.ones_like(CENTRES), middle - CENTRES], axis=1)
    ridge = 1e-7 * np.eye(2)  # keeps the slope finite when the two kinds do not overlap
    weights = np.zeros(2)
    for _ in range(30):  # Newton's method
        probability = _sigmoid(features @ weights)
        gradient = features.T @ (matching * (1 - probability) - different * probability) - ridge @ weights
        curvature = (matching + different) * probability * (1 - probability)
        weights += np.linalg.solve(features.T * curvature @ features + ridge, gradient)
    intercept, slope = weights.tolist()
    return Calibration(middle + intercept / slope if slope else middle, slope)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
