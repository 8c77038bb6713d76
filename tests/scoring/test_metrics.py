import numpy as np
import pandas as pd
import pytest
import torch
from pytorch_metric_learning.distances import CosineSimilarity
from pytorch_metric_learning.evaluation import AccuracyCalculator, CustomKNN

from miner.scoring.metrics import Scorer
from miner.scoring.protocols import plan_protocol, with_training_distractors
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


@pytest.mark.parametrize("noise", [0.3, 3])
def test_every_query_agrees_with_sorting_its_whole_row(noise, monkeypatch):
    monkeypatch.setattr("miner.scoring.ranking._CELLS_PER_BLOCK", 20_000)
    rng = np.random.default_rng(0)
    labels, cameras = np.minimum(rng.geometric(0.05, 500), 25), rng.integers(0, 3, 500)
    embeddings = rng.normal(size=(26, 8))[labels] + noise * rng.normal(size=(500, 8))
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    _, scores = score(embeddings, labels.astype(str), encounter=cameras.astype(str))

    precisions = []
    for place, query in enumerate(scores.queries):
        order = np.argsort(-embeddings @ embeddings[query])
        order = order[(labels[order] != labels[query]) | (cameras[order] != cameras[query])]
        ranks = np.flatnonzero(labels[order] == labels[query]) + 1
        assert (scores.ranks[place], scores.first_match[place]) == (ranks[0], order[ranks[0] - 1])
        assert scores.nearest[place].tolist() == order[:5].tolist()
        np.testing.assert_allclose(scores.similarities[place], embeddings[order[:5]] @ embeddings[query], atol=1e-5)
        precisions.append(np.mean(np.arange(1, len(ranks) + 1) / ranks))
    assert scores.average_precisions == pytest.approx(precisions, abs=1e-4)
    assert scores.precision_at_1 < scores.top_5_accuracy == np.mean(scores.ranks <= 5)


def test_a_collapsed_model_scores_no_better_than_chance():
    scorer, scores = score(np.ones((400, 1)), (np.arange(400) // 4).astype(str))
    assert scorer.chance == pytest.approx(3 / 399)
    assert scores.precision_at_1 < 0.02 and scores.mean_average_precision < 0.03 and scores.ranks.max() == 397


def test_a_small_gallery_leaves_places_empty():
    scores = score(on_circle(0, 10, 90), list("aab"))[1]
    assert scores.nearest.tolist() == [[1, 2, -1, -1, -1], [0, 2, -1, -1, -1]]
    assert np.isnan(scores.similarities[:, 2:]).all()


@pytest.mark.parametrize(
    "columns",
    [{"scored_as": ["query", "query", "gallery"] * 2}, {"split": ["query", "query", "gallery"] * 2}],
)
def test_queries_are_looked_up_in_the_gallery_alone(columns):
    scorer, scores = score(on_circle(0, 1, 95, 90, 91, 5), list("aaabbb"), **columns)
    assert (scores.queries.tolist(), scores.precision_at_1) == ([0, 1, 3, 4], 0)
    assert scorer.describe() == "4 queries of 2 identities, against a gallery of 2 images"


def test_a_distractor_counts_against_a_query_and_an_image_flagged_neither_does_not():
    embeddings, identities = on_circle(0, 20, 1, 19), ["a", "a", "", "b"]
    scorer, scores = score(embeddings, identities, scored_as=["both", "both", "distractor", "neither"])
    assert scores.ranks.tolist() == [2, 2] and scores.nearest[:, 0].tolist() == [2, 2]
    assert scorer.describe().endswith("each against the others and 1 distractor")


def test_training_identities_join_the_gallery_as_distractors():
    table = pd.DataFrame({"identity": list("aabbcc"), "view": "", "encounter": ""})
    held_out = table["identity"] != "c"
    plain = plan_protocol(table, held_out, ~held_out)
    scorer = Scorer(table, with_training_distractors(table, plain, ~held_out))
    scores = scorer.score(on_circle(0, 10, 90, 100, -1, -2).astype(np.float32), torch.device("cpu"))
    assert scores.ranks.tolist() == [3, 1, 1, 1]
    assert scorer.describe() == "4 queries of 2 identities, against a gallery of 6 images"
    alternate = pd.Series([True, False] * 3)
    assert with_training_distractors(table, plan_protocol(table, alternate, ~alternate), ~alternate) is None
