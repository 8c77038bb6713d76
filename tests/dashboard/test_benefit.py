import numpy as np
import pytest

import miner
from miner.dashboard.queries.benefit import judge_mining
from miner.runs.run import Run
from tests.dashboard.small_runs import view_of


def run_on(folder, *, identities, twins_apart, **options):
    """Two images an identity. Identities come in twos, which lie `twins_apart` times as far apart as their images."""
    rng, items = np.random.default_rng(0), 2 * identities
    embeddings = rng.normal(size=(items // 4, 32)).repeat(4, axis=0)
    embeddings += 0.3 * twins_apart * rng.normal(size=(identities, 32)).repeat(2, axis=0)
    embeddings += 0.3 * rng.normal(size=embeddings.shape)
    pair_miner = miner.PairMiner(np.arange(items) // 2, **options)
    with miner.watch(folder, pair_miner, texts=list(map(str, range(items))), refresh_every=2) as monitor:
        for _ in range(5):
            if monitor.refresh_due():
                monitor.refresh(embeddings)
            monitor.next_epoch()
            monitor.update(np.arange(items), embeddings)
    return Run.open(folder)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"identities": 600, "twins_apart": 0.5}, "Mining is helping"),
        ({"identities": 40, "twins_apart": 0.5}, "random batches already hold many of its look-alikes"),
        ({"identities": 40, "twins_apart": 10}, "already tells the training images apart"),
        ({"identities": 600, "twins_apart": 0.5, "hardness": 0.2}, "may add more at 1"),
    ],
)
def test_the_sentence_says_whether_mining_helps_and_why(tmp_path, options, words):
    sentence = " ".join(judge_mining(view_of(run_on(tmp_path, **options))))
    assert words in sentence
    assert "of epoch 3," in sentence


def test_there_is_no_sentence_without_mining_on_a_trained_models_refresh(tmp_path):
    options = {"identities": 40, "twins_apart": 0.5}
    assert judge_mining(view_of(run_on(tmp_path / "mined", **options), epoch=2)) is None
    assert judge_mining(view_of(run_on(tmp_path / "random", **options, mode="random"))) is None
