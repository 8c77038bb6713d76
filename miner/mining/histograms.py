"""The bins in which costs are counted. NumPy only."""

import math

import numpy as np

BINS = 200
CostRange = tuple[float, float]
UNIT_RANGE: CostRange = (0.0, 1.0)

# A cost this many times further above the least cost than the 90th percentile is taken to stand in for infinity.
_OUTLIER = 4


def bin_edges(cost_range: CostRange = UNIT_RANGE) -> np.ndarray:
    return np.linspace(*cost_range, BINS + 1)


def bin_centres(cost_range: CostRange = UNIT_RANGE) -> np.ndarray:
    edges = bin_edges(cost_range)
    return (edges[:-1] + edges[1:]) / 2


def count_costs(costs: np.ndarray, cost_range: CostRange = UNIT_RANGE) -> np.ndarray:
    """The number of finite costs in each bin. Those outside the range count in the end bins."""
    low, high = cost_range
    bins = (costs[np.isfinite(costs)] - np.float64(low)) * (BINS / (high - low))
    return np.bincount(bins.clip(0, BINS - 1).astype(np.intp), minlength=BINS)


def rebin(counts: np.ndarray, old_range: CostRange, new_range: CostRange) -> np.ndarray:
    """The same histogram over another range, as floats. Each old bin's costs are taken to be evenly spread."""
    below = np.interp(bin_edges(new_range)[1:-1], bin_edges(old_range), np.r_[0, counts.cumsum()])
    return np.diff(below, prepend=0, append=counts.sum())


def fitted_range(different: np.ndarray, others: np.ndarray) -> CostRange:
    """A range with round ends for a sample of `different` pairs' costs, and for `others` that should fit too.

    It leaves out the very large costs with which many programs mark forbidden pairs.
    """
    different, others = (costs[np.isfinite(costs)].astype(np.float64) for costs in (different, others))
    if not len(different):
        return UNIT_RANGE
    costs = np.concatenate([different, others])
    low = float(costs.min())
    usual = float(np.quantile(different, 0.9, method="lower")) - low
    high = float(costs[costs <= low + _OUTLIER * usual].max() if usual else costs.max())
    if high == low:
        high += abs(low) or 1
    digits = 1 - math.floor(math.log10(high - low))
    step = 10.0**-digits
    return round(math.floor(low / step) * step, digits), round(math.ceil(high / step) * step, digits)
