"""How a finder's measurement becomes a suspect's score."""

import numpy as np
import pandas as pd
from scipy.special import expit

LIKELY = 0.5  # a suspect with a higher score is called likely
_LEAST_LISTED = 0.05


def scored(a: np.ndarray, b: np.ndarray, measured: np.ndarray, even: float, step: float) -> pd.DataFrame:
    """Image ids `a` and `b` with a `score` that is a half at `even`. Each `step` multiplies its odds by e."""
    return pd.DataFrame({"a": a, "b": b, "score": expit((measured - even) / step)})


def worth_listing(measured: np.ndarray, even: float, step: float) -> np.ndarray:
    return expit((measured - even) / step) > _LEAST_LISTED


def outlier_bound(values: np.ndarray, deviations: float) -> float:
    """So many standard deviations above the middle, measured by quartiles so that the outliers do not move it."""
    if not (finite := values[np.isfinite(values)]).size:
        return -np.inf
    median, upper_quartile = np.quantile(finite, [0.5, 0.75])
    return float(median + deviations * (upper_quartile - median) / 0.6745)  # a normal distribution's upper quartile
