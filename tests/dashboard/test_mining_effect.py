"""“Did mining fix it?” on the hardest pairs page."""

import numpy as np
import pytest

import miner
from miner.runs.run import Run
from miner.runs.verdicts import add_verdict
from tests.dashboard.small_runs import html_of, open_page

PAIRS = "pages/20_Hardest_pairs.py"


@pytest.fixture
def parting(own_runs):
    """Three pairs of look-alike identities, of four images each. Two pairs part, and the first only gets closer."""
    labels = np.arange(24) // 4
    with miner.watch(own_runs / "parting", miner.PairMiner(labels, hardness=1), refresh_every=1) as monitor:
        for epoch in range(4):
            angles = np.array([0, 0.3 - 0.05 * epoch, 0, 0.3 + 0.3 * epoch, 0, 0.3 + 0.3 * epoch])
            centres = np.zeros((6, 3, 2))
            centres[range(6), np.arange(6) // 2] = np.column_stack([np.cos(angles), np.sin(angles)])
            monitor.refresh(centres.reshape(6, 6)[labels])
            monitor.next_epoch()
            monitor.end_epoch()
    return Run.open(own_runs / "parting")


def test_the_share_pushed_apart_is_of_the_last_epoch_that_a_refresh_followed(parting):
    assert "</strong> Of epoch 2&#39;s mined pairs, 67% were" in html_of(open_page(PAIRS, epoch="2"))
    assert "No refresh has followed epoch 4. Of epoch 3&#39;s mined pairs, 67% were" in html_of(open_page(PAIRS))
    assert "fix it?" not in html_of(open_page(PAIRS, list="matching"))


def test_a_stubborn_pair_is_listed_until_a_verdict_settles_it(parting):
    html = html_of(open_page(PAIRS, stubborn="1"))
    assert "1 stubborn pair in" in html and "mined in 4 of 4 epochs" in html
    assert "Cost 0.02 early on, now <b>0.01" in html  # (1 - cosine) / 2, at angles of 0.25 and 0.15
    add_verdict(parting, "different", 0, 4)
    assert "None so far" in html_of(open_page(PAIRS, stubborn="1"))
