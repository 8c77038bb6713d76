import numpy as np
import pytest
from scipy.stats import binomtest

from miner.scoring.intervals import share_interval, wilson_interval


@pytest.mark.parametrize("right", [0, 200])
def test_independent_images_get_the_exact_binomial_interval(right):
    expected = binomtest(right, 200).proportion_ci()
    assert share_interval(np.arange(200) < right, np.arange(200)) == pytest.approx(expected)


def test_copies_of_an_image_add_no_certainty():
    hits, identities = np.arange(30) < 20, np.arange(30)
    assert share_interval(hits.repeat(10), identities.repeat(10)) == pytest.approx(
        share_interval(hits, identities), abs=0.01
    )


def test_one_identity_tells_nothing():
    assert share_interval(np.ones(50, bool), np.full(50, 7)) == (0, 1)


@pytest.mark.parametrize("identities", [5, 20])
def test_it_holds_the_true_share_19_times_in_20(identities):
    rng, codes = np.random.default_rng(0), np.arange(identities).repeat(8)
    intervals = np.array(
        [share_interval(rng.random(len(codes)) < rng.beta(3, 1, identities)[codes], codes) for _ in range(1000)]
    )
    assert 0.94 < np.mean((intervals[:, 0] <= 0.75) & (intervals[:, 1] >= 0.75)) < 0.995


@pytest.mark.parametrize(("successes", "trials"), [(0, 1), (3, 10), (40, 40), (17, 900)])
def test_wilsons_interval_is_scipys(successes, trials):
    theirs = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(theirs))
