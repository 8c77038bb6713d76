import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_metric_learning.distances import CosineSimilarity
from pytorch_metric_learning.utils.accuracy_calculator import AccuracyCalculator
from pytorch_metric_learning.utils.inference import CustomKNN

from miner.scoring.metrics import Scorer, plan_protocol
from miner.scoring.ranking import similarity_blocks


def score(embeddings, identities, scored=None, **columns):
    table = pd.DataFrame({"identity": identities, "view": "", "encounter": ""} | columns)
    scored = pd.Series(True if scored is None else scored, table.index)
    scorer = Scorer(table, plan_protocol(table, scored, ~scored))
    return scorer, scorer.score(np.asarray(embeddings, np.float32), torch.device("cpu"))


def on_circle(*degrees):
    return np.stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], axis=1)


@pytest.mark.parametrize("against_training", [False, True])
def test_scores_agree_with_pytorch_metric_learning(against_training, monkeypatch):
    monkeypatch.setattr("miner.scoring.ranking._CELLS_PER_BLOCK", 5000)
    rng = np.random.default_rng(0)
    labels = rng.geometric(0.03, 600)  # long-tailed, with singletons
    embeddings = rng.normal(size=(labels.max() + 1, 8))[labels] + 0.6 * rng.normal(size=(600, 8))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    scored = rng.random(600) < (0.3 if against_training else 2)

    scorer, ours = score(embeddings, labels.astype(str), scored)

    peer = AccuracyCalculator(
        ("precision_at_1", "mean_average_precision_at_r"),
        k="max_bin_count",
        knn_func=CustomKNN(CosineSimilarity()),
        device=torch.device("cpu"),
    )
    gallery = (embeddings[~scored], labels[~scored]) if against_training else ()
    theirs = peer.get_accuracy(embeddings[scored], labels[scored], *gallery)
    assert scorer.protocol.known_individuals == against_training
    assert 0.2 < ours.precision_at_1 < 0.9
    assert ours.precision_at_1 == pytest.approx(theirs["precision_at_1"])
    assert ours.map_at_r == pytest.approx(theirs["mean_average_precision_at_r"])


def test_frames_of_one_encounter_are_not_each_others_match():
    embeddings, identities = on_circle(0, 1, 90, 30, 100), list("aaabb")
    assert score(embeddings, identities)[1].hits.tolist() == [True, True, False, False, False]
    assert not score(embeddings, identities, encounter=["x", "x", "", "", ""])[1].hits.any()


def test_another_view_is_neither_a_match_nor_an_impostor():
    scorer, scores = score(on_circle(0, 1, 20, 90, 100), list("aaabb"), view=list("LRLLL"))
    assert scorer.queries.tolist() == [0, 2, 3, 4]
    assert (scores.precision_at_1, scores.identities) == (1, 2)


def test_unknown_images_are_left_out():
    scorer, scores = score(on_circle(0, 1, 2, 20), ["a", "", "", "a"])
    assert (scorer.queries.tolist(), scores.precision_at_1) == ([0, 3], 1)


def test_every_block_of_cosines_is_written_to_the_same_memory(monkeypatch):
    monkeypatch.setattr("miner.scoring.ranking._CELLS_PER_BLOCK", 30)
    embeddings = np.random.default_rng(0).normal(size=(10, 4)).astype(np.float32)
    blocks = []
    for rows, cosines in similarity_blocks(embeddings, torch.from_numpy(embeddings)):
        np.testing.assert_allclose(cosines, embeddings[rows] @ embeddings.T, atol=1e-5)
        blocks.append(cosines)
    assert [len(block) for block in blocks] == [3, 3, 3, 1] and len({block.data_ptr() for block in blocks}) == 1
