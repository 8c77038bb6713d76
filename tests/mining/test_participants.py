from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch

from miner.errors import InputError
from miner.mining.pair_miner import MODES, PairMiner
from tests.mining.checks import allowed_costs, check_mined_optimally, check_rules, clustered


def epochs(labels, count, **options):
    miner = PairMiner(labels, **options)
    for seed in range(count):
        miner.refresh(np.random.default_rng(seed).normal(size=(len(labels), 8)))
        yield miner.next_epoch()


@pytest.mark.parametrize(
    ("labels", "unknown"),
    [
        (["a", "b", None, "a", None, "b", "alone"], None),
        ([(1, 2), 3, pd.NA, (1, 2), pd.NA, 3, "3"], None),
        (np.array([1, 2, np.nan, 1, np.nan, 2, 3]), None),
        (pd.Series(["a", "b", "new", "a", "new", "b", "c"]), "new"),
        (torch.tensor([1, 2, -1, 1, -1, 2, 3]), -1),
        (list(torch.tensor([1, 2, -1, 1, -1, 2, 3])), torch.tensor(-1)),
    ],
)
def test_unknown_and_single_images_sit_out(labels, unknown):
    miner = PairMiner(labels, unknown=unknown, mode="random")
    assert miner.participants.tolist() == [0, 1, 3, 5]
    pairs = miner.next_epoch()
    assert pairs.matching.tolist() == [[0, 3], [1, 5], [3, 0], [5, 1]]
    assert np.isnan(pairs.different_costs).all()


@pytest.mark.parametrize("labels", [[], [0, 0, 0], [0, 0, 1], [None] * 4, "aabb", 7, np.zeros((4, 2)), [[0], [0]]])
def test_bad_labels(labels):
    with pytest.raises(InputError, match="labels"):
        PairMiner(labels)


@pytest.mark.parametrize("mode", MODES)
def test_views(mode):
    labels, views = np.repeat(np.arange(6), 5), np.tile(list("LLRRT"), 6)
    for pairs in epochs(labels, 5, mode=mode, views=views):
        check_rules(labels, pairs)
        assert len(pairs.matching) == 24
        assert np.array_equal(*views[pairs.matching.T])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "groups",
    [np.arange(48) // 12, np.arange(48) % 3, np.arange(48) % 2, np.arange(48) // 36, [0] * 10 + [None] * 38],
    ids=["nested", "crossing", "two halves", "dominant", "partial"],
)
def test_groups(mode, groups):
    labels = np.arange(48) // 4
    for pairs in epochs(labels, 4, mode=mode, groups=groups):
        check_rules(labels, pairs)
        assert all(groups[a] is None or groups[a] != groups[b] for a, b in pairs.different)


def test_groups_forbid_nothing_more():
    labels, embeddings = clustered([4] * 60)
    groups = np.arange(240) % 5
    miner = PairMiner(labels, hardness=1, groups=groups)
    miner.refresh(embeddings)
    cost = np.where(groups[:, None] == groups, np.inf, allowed_costs(labels, embeddings))
    check_mined_optimally(cost, miner.next_epoch())


def test_random_pairs_where_groups_leave_few_assignments():
    labels, groups = np.arange(400) // 200, np.arange(400) % 200 // 100
    groups[[0, 399]] = 2
    pairs = PairMiner(labels, groups=groups, mode="random").next_epoch()
    check_rules(labels, pairs)
    assert (np.diff(groups[pairs.different]) != 0).all()


@pytest.mark.parametrize("mode", MODES)
def test_dominant_identity_sits_out_in_rotation(mode):
    labels = np.array([0] * 15 + [1, 1, 2, 2, 2])
    turns = Counter()
    for pairs in epochs(labels, 6, mode=mode):
        check_rules(labels, pairs)
        assert pairs.sat_out == 10
        turns.update(pairs.matching[:, 0].tolist())
    assert [turns[image] for image in range(20)] == [2] * 15 + [6] * 5


def test_rotation_with_views_reaches_every_image():
    labels, views = np.array([0] * 9 + [1] * 3), np.array([0, 0, 1, 1, 2, 2, 3, 3, 3, 0, 0, 0])
    seen = set()
    for pairs in epochs(labels, 8, mode="random", views=views):
        check_rules(labels, pairs)
        assert np.array_equal(*views[pairs.matching.T])
        seen.update(pairs.matching[:, 0].tolist())
    assert seen == set(range(12))


@pytest.mark.parametrize("sizes", [[5000, 5000], [5000, 4998, 2], [4999, 3000, 2001], [5000] + [2] * 2500])
def test_random_pairs_up_to_half(sizes):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    pairs = PairMiner(labels, mode="random").next_epoch()
    check_rules(labels, pairs)
    assert pairs.sat_out == 0


def test_random_pairs_are_near_uniform():
    labels = np.repeat(np.arange(4), 3)
    miner, counts = PairMiner(labels, mode="random"), np.zeros((12, 12))
    for _ in range(900):
        pairs = miner.next_epoch()
        counts[tuple(pairs.different.T)] += 1
        counts[tuple(pairs.matching.T)] += 1
    same = labels[:, None] == labels
    assert counts[~same] == pytest.approx(100, abs=38)
    assert counts[same & ~np.eye(12, dtype=bool)] == pytest.approx(450, abs=60)


def test_the_next_epochs_size_is_known_beforehand():
    miner = PairMiner([0] * 30 + [1, 1, 2, 2, 2], views=np.r_[np.arange(30) // 3, [0] * 5], mode="random")
    sizes = [(miner.next_epoch_size, len(miner.next_epoch().different)) for _ in range(12)]
    assert all(expected == size for expected, size in sizes)
    assert len(set(sizes)) > 1
