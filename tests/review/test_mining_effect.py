"""Embeddings that are moved by hand: two pairs of look-alikes, of which training parts only one."""

import numpy as np
import pytest

import miner
from miner.review.mining_effect import mining_effect, stubborn_pairs
from miner.runs.run import Run
from miner.runs.verdicts import add_verdict, read_labelled_images

LABELS = np.arange(48) // 4
STUBBORN, PARTED = (0, 1), (2, 3)


@pytest.fixture
def run(tmp_path):
    rng = np.random.default_rng(0)
    noise, centres = 0.05 * rng.normal(size=(48, 12)), np.eye(12)
    centres[1] = centres[0]
    pair_miner = miner.PairMiner(LABELS, hardness=1)
    with miner.watch(tmp_path, pair_miner) as monitor:
        for likeness in (1, 0.95, 0.8, 0.6, 0.4):
            centres[3] = likeness * centres[2] + np.sqrt(1 - likeness**2) * np.eye(12)[3]
            centres[1, 11] = 0.2 * likeness - 0.08  # the stubborn pair only gets closer
            monitor.refresh(centres[LABELS] + noise * [*[1] * 11, 0])
            monitor.next_epoch()
    return Run.open(tmp_path)


def identities(pairs):
    return [tuple(sorted(pair)) for pair in zip(LABELS[pairs["a"]], LABELS[pairs["b"]], strict=True)]


def test_the_next_refresh_shows_which_pairs_were_pushed_apart(run):
    effect = mining_effect(run, read_labelled_images(run), 2)
    assert (effect.refresh_before, effect.refresh_after, len(effect.pairs)) == (2, 3, 48)
    fell = (effect.pairs["after"] < effect.pairs["before"]).to_numpy()
    kinds = identities(effect.pairs)
    assert fell[[kind == PARTED for kind in kinds]].tolist() == [True] * 8
    assert fell[[kind == STUBBORN for kind in kinds]].tolist() == [False] * 8
    assert effect.pushed_apart == fell.mean()
    assert mining_effect(run, read_labelled_images(run), 5) is None


def test_only_the_pair_that_never_moved_is_stubborn_until_a_verdict_settles_it(run):
    stubborn = stubborn_pairs(run, read_labelled_images(run))
    assert identities(stubborn) == [STUBBORN]
    assert stubborn.loc[0, ["epochs", "of_epochs", "times", "share"]].tolist() == [5, 5, 40, 1]
    add_verdict(run, "different", 0, 4)
    assert stubborn_pairs(run, read_labelled_images(run)).empty
