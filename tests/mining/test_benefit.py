import numpy as np
import pytest

from miner.mining.benefit import Benefit, estimate_benefit
from miner.mining.histograms import count_costs


def test_the_estimate_agrees_with_drawing_batches():
    rng = np.random.default_rng(0)
    matching, mined = rng.normal(0.2, 0.05, 5000), rng.normal(0.22, 0.03, 5000)
    batches = rng.normal(0.5, 0.1, (5000, 30))
    benefit = estimate_benefit(*(count_costs(costs.ravel()) for costs in (matching, mined, batches)), batch_size=32)
    assert benefit.mined == pytest.approx((mined < matching).mean(), abs=0.02)
    assert benefit.random == pytest.approx((batches.min(axis=1) < matching).mean(), abs=0.01)


@pytest.mark.parametrize(("mined", "random", "helps"), [(0.2, 0.02, True), (0.4, 0.25, False), (0.001, 0, False)])
def test_mining_helps_only_where_it_finds_much_more_than_random_batches(mined, random, helps):
    assert Benefit(mined, random).helps == helps
