"""95% intervals of validation scores. An identity's images go together, so they count for less than their number."""

from statistics import NormalDist

import numpy as np


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Of the share of successes. `scipy.stats` has it too, but takes longer to import than most commands to run."""
    z = NormalDist().inv_cdf(0.975)
    middle, half = successes + z**2 / 2, z * (successes * (trials - successes) / trials + z**2 / 4) ** 0.5
    return max(0.0, (middle - half) / (trials + z**2)), min(1.0, (middle + half) / (trials + z**2))


def share_interval(hits: np.ndarray, identities: np.ndarray) -> tuple[float, float]:
    """Of the share of true `hits`, given each one's identity as a code from 0.

    It is Korn and Graubard's: an exact binomial interval, for as many independent images as would be this uncertain.
    """
    from scipy.special import betaincinv, stdtrit  # slow to import

    sizes = np.bincount(identities)
    sums, sizes = np.bincount(identities, hits)[sizes > 0], sizes[sizes > 0]
    count, images = len(sizes), len(hits)
    if count < 2:
        return 0.0, 1.0
    share = sums.sum() / images
    variance = count / (count - 1) * np.sum((sums - share * sizes) ** 2) / images**2
    effective = min(images, share * (1 - share) / variance) if variance else images
    effective *= (stdtrit(images - 1, 0.975) / stdtrit(count - 1, 0.975)) ** 2
    right, wrong = effective * share, effective * (1 - share)
    low = betaincinv(right, wrong + 1, 0.025) if right else 0
    high = betaincinv(right + 1, wrong, 0.975) if wrong else 1
    return float(low), float(high)
