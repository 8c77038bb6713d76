import numpy as np
import pytest

from benchmarks.training.peers import PEERS
from benchmarks.training.samplers import GraphSampler
from benchmarks.training.tasks import Images
from benchmarks.training.trials import OURS, Trial, run_trial
from miner.runs.settings import Settings


def noisy_copies(seed):
    rng, identities = np.random.default_rng(seed), np.arange(64) // 4
    patterns = rng.integers(200, size=(16, 4, 4, 1)).repeat(4, axis=1).repeat(4, axis=2)
    return Images((patterns[identities] + rng.integers(56, size=(64, 16, 16, 1))).astype(np.uint8), identities)


@pytest.mark.parametrize("method", [*OURS, *PEERS])
def test_every_method_of_the_benchmark_trains_without_collapsing(method):
    options = PEERS[method].grid[0] if method in PEERS else {}
    result = run_trial(Trial("hangul-150", method, options, 4, 0, "val"), noisy_copies(0), noisy_copies(1))
    assert result["precision_at_1"] > 0.8


def test_a_graph_sampled_batch_is_an_identity_and_its_nearest():
    identities = np.arange(48) // 3
    sampler = GraphSampler(identities, Settings(batch_size=8))
    sampler.update(np.arange(48), np.eye(4)[identities // 4])
    batches = sampler.next_batches()
    assert len(batches) == 6
    for batch in batches:
        assert len(set(batch.images)) == 8
        assert len(set(identities[batch.images])) == 4
        assert len(set(identities[batch.images] // 4)) == 1
