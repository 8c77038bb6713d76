import numpy as np
import pytest
import torch

from miner.errors import InputError
from miner.mining.costs import block_costs, pair_costs
from miner.mining.pair_miner import PairMiner
from miner.mining.sources import MAX_STORED_IMAGES

LABELS = [0, 0, 1, 1]
COMPASS = np.array([[1.0, 0], [0, 2], [-3, 0], [4, 0]])


@pytest.mark.parametrize(("metric", "expected"), [("cosine", [0, 0.5, 1, 0]), ("l2", [0, 0.5**0.5, 1, 0])])
@pytest.mark.parametrize("embeddings", [COMPASS.astype(np.float16), 1e30 * COMPASS.astype(np.float32)])
def test_costs_by_hand(metric, expected, embeddings):
    pairs = pair_costs(embeddings, np.zeros(4, int), np.arange(4), metric)
    block = block_costs(embeddings[:1], embeddings, metric)
    assert pairs.dtype == block.dtype == np.float32
    assert pairs == pytest.approx(expected)
    assert block[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    "options",
    [
        {"hardness": 1.5},
        {"hardness": float("nan")},
        {"hardness": "hard"},
        {"seed": -1},
        {"mode": "hardest"},
        {"solver": "fastest"},
        {"cost": "dot"},
        {"views": [0]},
        {"groups": [7] * 4},
        {"device": "abacus"},
        {"time_budget": 0},
    ],
    ids=str,
)
def test_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        PairMiner(LABELS, **options)


@pytest.mark.parametrize(
    ("embeddings", "cause"),
    [
        (COMPASS[:3], r"shape \(4, d\)"),
        (COMPASS[:, 0], "shape"),
        (COMPASS * [[1], [1], [np.nan], [1]], "NaN.*row 2"),
        (COMPASS * 1e300, "infinity"),
        (COMPASS * [[1], [0], [1], [1]], "zero.*row 1"),
    ],
)
def test_bad_embeddings_are_named(embeddings, cause):
    miner = PairMiner(LABELS)
    with pytest.raises(InputError, match=f"embeddings.*{cause}"):
        miner.refresh(embeddings)
    assert miner.refreshes == 0


@pytest.mark.parametrize("call", [PairMiner.next_epoch, PairMiner.survey, PairMiner.refresh])
def test_nothing_to_go_on_before_a_refresh(call):
    with pytest.raises(InputError, match="refresh"):
        call(PairMiner(LABELS))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
def test_tensors_are_copied(dtype):
    tensor = torch.tensor(COMPASS, dtype=dtype, requires_grad=True)
    miner = PairMiner(LABELS)
    miner.refresh(tensor)
    tensor.detach().zero_()
    assert miner.embeddings.dtype == np.float32
    assert np.array_equal(miner.embeddings, COMPASS)


def test_update_gathers_the_latest_embeddings():
    miner = PairMiner([0, 0, 1, 1, None])
    miner.update(torch.tensor([0, 1]), torch.tensor(COMPASS[:2]))
    with pytest.raises(InputError, match=r"update has had no embeddings.*image 2"):
        miner.refresh()
    miner.update([2], COMPASS[[2]])
    miner.refresh()
    assert miner.embeddings.tolist() == [[1, 0], [0, 2], [-3, 0], [-3, 0], [0, 0]]
    miner.update([3], COMPASS[[3]])
    assert miner.embeddings[3].tolist() == [-3, 0]
    miner.refresh()
    assert np.array_equal(miner.embeddings[:4], COMPASS)


@pytest.mark.parametrize(
    ("indices", "width", "cause"),
    [([4], 2, "indices"), ([-1], 2, "indices"), ([0.5], 2, "indices"), ([0, 1], 2, "index"), ([0], 3, "columns")],
)
def test_bad_update(indices, width, cause):
    miner = PairMiner(LABELS)
    miner.update([0], np.ones((1, 2)))
    with pytest.raises(InputError, match=cause):
        miner.update(indices, np.ones((1, width)))


def test_bad_relabel_changes_nothing():
    miner = PairMiner(LABELS)
    for labels in ([0, 0, 1], [0, 0, 0, 0]):
        with pytest.raises(InputError, match="labels"):
            miner.relabel(labels)
    assert len(miner.participants) == 4


@pytest.mark.parametrize(
    ("cost", "cause"), [(lambda a, b: a[:, 0], "cost must return shape"), (lambda a, b: a @ b.T * np.nan, "NaN")]
)
def test_bad_cost_function(cost, cause):
    with pytest.raises(InputError, match=cause):
        PairMiner(LABELS, cost=cost).refresh(COMPASS)


def test_sizes_that_cannot_be_stored_are_refused_at_once():
    with pytest.raises(InputError, match="limit is 20,000"):
        PairMiner(np.arange(MAX_STORED_IMAGES + 2) // 2, cost=torch.cdist)
    with pytest.raises(InputError, match="GB for a 500,000 x 500,000 matrix"):
        PairMiner(np.arange(500_000) // 2, solver="lapjv")


def test_masked_values_are_never_read():
    embeddings = np.ma.masked_array(COMPASS, COMPASS == -3)
    with pytest.raises(InputError, match="embeddings has 1 masked values, first in row 2"):
        PairMiner(LABELS).refresh(embeddings)
    with pytest.raises(InputError, match="indices has 1 masked"):
        PairMiner(LABELS).update(np.ma.masked_array([0], [True]), COMPASS[:1])
    labels = np.ma.masked_array([*LABELS, 1], [0, 0, 0, 0, 1])
    assert PairMiner(labels).labels == PairMiner(list(labels)).labels == [*LABELS, None]


def test_an_epoch_keeps_the_hardness_that_it_was_solved_with():
    miner = PairMiner(LABELS, hardness=0.3)
    assert miner.next_epoch_or_random().mode == "random"
    miner.refresh(COMPASS)
    pairs = miner.next_epoch_or_random(lambda: setattr(miner, "hardness", 0.9))
    assert (pairs.mode, pairs.hardness, miner.hardness) == ("lap", 0.3, 0.9)
