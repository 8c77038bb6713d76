import numpy as np
import pytest
import torch
from pytorch_metric_learning.losses import ContrastiveLoss
from torch.utils.data import DataLoader

import miner
from miner.errors import InputError

LABELS = np.arange(90) // 5
EMBEDDINGS = np.random.default_rng(0).normal(size=(90, 8))


def served_pairs(loader, sampler):
    """The epoch's (matching, different) pairs as the loop sees them: items of each batch, by `indices_tuple`."""
    matching, different = [], []
    for step, items in enumerate(loader):
        a, match, b, impostor = (items[positions].tolist() for positions in sampler.indices_tuple(step))
        matching += zip(a, match, strict=True)
        different += zip(b, impostor, strict=True)
    assert step + 1 == len(loader)
    return sorted(matching), sorted(different)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 2, "prefetch_factor": 4, "persistent_workers": True}])
def test_a_loader_serves_exactly_the_miners_epochs(workers):
    sampled, twin = miner.PairMiner(LABELS), miner.PairMiner(LABELS)
    for pair_miner in (sampled, twin):
        pair_miner.refresh(EMBEDDINGS)
    sampler = miner.PairSampler(sampled, batch_size=16)
    loader = DataLoader(range(90), batch_sampler=sampler, **workers)
    expected_length = len(loader)
    for _ in range(3):
        pairs = twin.next_epoch()
        expected = [sorted(map(tuple, kind.tolist())) for kind in (pairs.matching, pairs.different)]
        assert list(served_pairs(loader, sampler)) == expected
    assert len(loader) == expected_length


def test_pairs_are_random_until_the_first_refresh():
    pair_miner = miner.PairMiner(LABELS, hardness=1)
    sampler = miner.PairSampler(pair_miner, batch_size=16)
    loader = DataLoader(range(90), batch_sampler=sampler)

    def mean_similarity():
        a, b = np.transpose(served_pairs(loader, sampler)[1])
        assert (LABELS[a] != LABELS[b]).all()
        return torch.cosine_similarity(torch.tensor(EMBEDDINGS[a]), torch.tensor(EMBEDDINGS[b])).mean()

    assert abs(mean_similarity()) < 0.15
    pair_miner.refresh(EMBEDDINGS)
    assert mean_similarity() > 0.6


def test_a_metric_learning_loss_sees_just_the_mined_pairs():
    sampler = miner.PairSampler(miner.PairMiner(LABELS), batch_size=16)
    embeddings = torch.nn.functional.normalize(torch.tensor(EMBEDDINGS[next(iter(sampler))]))
    a, match, b, impostor = indices = sampler.indices_tuple(0)
    pull, push = (embeddings[a] - embeddings[match]).norm(dim=1), 2 - (embeddings[b] - embeddings[impostor]).norm(dim=1)
    torch.testing.assert_close(
        ContrastiveLoss(neg_margin=2)(embeddings, indices_tuple=indices), pull.mean() + push.mean()
    )


def test_a_restored_miner_gives_the_same_batches():
    unbroken, restored = miner.PairMiner(LABELS), miner.PairMiner(LABELS)
    unbroken.refresh(EMBEDDINGS)
    unbroken.next_epoch()
    restored.load_state_dict(unbroken.state_dict())
    assert list(miner.PairSampler(restored, 16)) == list(miner.PairSampler(unbroken, 16))


def test_errors_name_the_argument():
    with pytest.raises(InputError, match="batch_size"):
        miner.PairSampler(miner.PairMiner(LABELS), batch_size=3)
    with pytest.raises(InputError, match="has 91 items, but there are 90 labels"):
        miner.PairLoader(range(91), miner.PairMiner(LABELS))
    with pytest.raises(InputError, match="takes no shuffle"):
        miner.PairLoader(range(90), miner.PairMiner(LABELS), shuffle=True)
    with pytest.raises(InputError, match="step"):
        miner.PairSampler(miner.PairMiner(LABELS)).indices_tuple(0)


@pytest.mark.parametrize("workers", [{}, {"num_workers": 1, "prefetch_factor": 50}])
@pytest.mark.parametrize("at", [0, 3])
def test_a_second_iterator_inside_the_loop_never_gives_wrong_pairs(workers, at):
    sampler = miner.PairSampler(miner.PairMiner(LABELS), batch_size=16)
    loader = DataLoader(range(90), batch_sampler=sampler, **workers)
    with pytest.raises(InputError, match=r"next\(iter\(loader\)\)"):
        for step, items in enumerate(loader):
            a, match, _, _ = sampler.indices_tuple(step)
            assert (LABELS[items[a]] == LABELS[items[match]]).all()
            if step == at:
                next(iter(loader))


def test_leaving_an_epoch_early_is_no_error():
    sampler = miner.PairSampler(miner.PairMiner(LABELS), batch_size=16)
    for length in (3, 1, 4, 99):
        for step, items in zip(range(length), sampler, strict=False):
            a, match, _, _ = sampler.indices_tuple(step)
            assert (LABELS[items][a] == LABELS[items][match]).all()


def test_asking_for_the_same_single_step_each_epoch_is_no_error():
    sampler = miner.PairSampler(miner.PairMiner(LABELS), batch_size=16)
    for _ in range(2):
        items = np.array(list(sampler)[5])
        a, match, _, _ = sampler.indices_tuple(5)
        assert (LABELS[items[a]] == LABELS[items[match]]).all()


def test_the_length_follows_who_takes_part():
    pair_miner = miner.PairMiner([0] * 70 + [1, 1, 2, 2] * 5)  # 50 of the first identity sit out
    sampler = miner.PairSampler(pair_miner, batch_size=10)
    assert len(sampler) == sum(1 for _ in sampler) == 10
    pair_miner.relabel(LABELS)
    assert len(sampler) == sum(1 for _ in sampler) == 23


def test_a_pair_loaders_batches_carry_their_pairs_through_workers():
    pairs = miner.PairMiner(LABELS, mode="random").next_epoch()
    loader = miner.PairLoader(LABELS, miner.PairMiner(LABELS), batch_size=16, num_workers=1)
    served = []
    for labels, (a, match, b, impostor), items in loader:
        assert (labels == LABELS[items]).all() and (labels[a] == labels[match]).all()
        served += torch.stack([items[b], items[impostor]], dim=1).tolist()
    assert sorted(served) == pairs.different.tolist()
