"""How close to the optimum a result must be, and the allowance for rounding. All are per row."""

import numpy as np

LARGEST_COST = 1e280  # Prices are sums of costs, and must not overflow.
SHRINK = 2.0**-128  # Scales any float64 below LARGEST_COST. A power of two loses no digits.
_EPSILON = float(np.finfo(np.float64).eps)


class CostsTooLarge(Exception):
    """Some cost is beyond LARGEST_COST, so the matrix must be scaled down."""


def rounding(chosen_costs: np.ndarray, prices: np.ndarray) -> float:
    return 2 * _EPSILON * float(np.abs(chosen_costs).sum() + np.abs(prices).sum()) / len(prices)


def tolerance(chosen_costs: np.ndarray, prices: np.ndarray) -> float:
    """Set by the spread of the chosen costs, not of all, so that a stand-in for infinity does not loosen it."""
    if len(chosen_costs) == 0:
        return 0.0
    middle = len(chosen_costs) // 2
    lower_half = np.partition(chosen_costs, middle)[: middle + 1]
    spread = float(lower_half[-1] - np.partition(lower_half, len(chosen_costs) // 100)[len(chosen_costs) // 100])
    return 5e-7 * spread + 2 * rounding(chosen_costs, prices)
