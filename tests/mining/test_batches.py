import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from miner import PairMiner
from miner.errors import InputError
from miner.mining.batches import count_batches, cut_into_batches


def pairs_in(batches, kind):
    return sorted(map(tuple, np.concatenate([batch.images[getattr(batch, kind)] for batch in batches]).tolist()))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    sizes=st.lists(st.integers(1, 9), min_size=6, max_size=30),
    batch_size=st.integers(8, 70),
    chained=st.booleans(),
    ranks=st.integers(1, 3),
)
def test_batches_hold_every_pair_once_within_their_size(sizes, batch_size, chained, ranks):
    pairs = PairMiner(np.repeat(np.arange(len(sizes) + 3), [*sizes, 2, 2, 3]), mode="random").next_epoch()
    batches = cut_into_batches(pairs.matching, pairs.different, batch_size, np.random.default_rng(0), chained, ranks)

    assert pairs_in(batches, "matching") == sorted(map(tuple, pairs.matching.tolist()))
    assert pairs_in(batches, "different") == sorted(map(tuple, pairs.different.tolist()))
    assert len(batches) == count_batches(len(pairs.matching), batch_size, chained, ranks)
    assert len(batches) % ranks == 0
    for batch in batches:
        assert len(set(batch.images.tolist())) == len(batch.images) <= batch_size
        assert len(batch.matching) == len(batch.different) > 0


def test_chaining_halves_the_forward_passes():
    pairs = PairMiner(np.arange(6000) // 4, mode="random").next_epoch()
    passes = {
        chained: sum(
            len(batch.images)
            for batch in cut_into_batches(pairs.matching, pairs.different, 128, np.random.default_rng(0), chained)
        )
        for chained in (True, False)
    }
    assert passes[True] == pytest.approx(2 * 6000, rel=0.02)
    assert passes[False] == pytest.approx(4 * 6000, rel=0.02)


def test_too_few_pairs_for_the_processes_is_refused():
    with pytest.raises(InputError, match="4 trainable images cannot be shared evenly between 8"):
        count_batches(4, 32, True, 8)
