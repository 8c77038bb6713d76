"""Errors planted in embeddings that are built by hand, so that each has one right answer."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import miner
from miner.cli import main
from miner.review.suspects import find_suspects
from miner.runs.run import Run
from miner.runs.verdicts import add_verdict, undo_verdict

SPLIT, WRONG, SINGLETON, UNKNOWN, STRANGER, COPY = 3, 60, 240, 241, 242, 243


def record(folder, labels, snapshots, paths=None):
    with miner.watch(folder, miner.PairMiner(labels), paths=paths) as monitor:
        for embeddings in snapshots:
            monitor.refresh(embeddings)
            monitor.next_epoch()
    return Run.open(folder)


@pytest.fixture
def run(tmp_path):
    """Forty individuals of six images. The last snapshot has learned the wrong label by heart."""
    rng = np.random.default_rng(0)
    truth = np.array([*np.arange(240) // 6, 20, 25, 40, 30])
    labels = [f"id{individual}" for individual in truth]
    labels[SPLIT : SPLIT + 3], labels[WRONG] = ["id0 again"] * 3, "id15"
    labels[SINGLETON], labels[UNKNOWN], labels[STRANGER] = "id20 again", None, None
    centres = rng.normal(size=(41, 32))
    snapshots = [centres[truth] + 0.4 * rng.normal(size=(244, 32)) for _ in range(6)]
    snapshots[-1][WRONG] = centres[15]
    for embeddings in snapshots:
        embeddings[COPY] = embeddings[180]
    return record(tmp_path / "run", labels, snapshots)


def likely(run, kind):
    found = find_suspects(run).query("kind == @kind and score > 0.1")
    return list(zip(found["a"], found["b"], strict=True))


def test_split_identities_are_found_singletons_too(run):
    assert {frozenset((a // 6, b // 6)) for a, b in likely(run, "same_identity")} == {
        frozenset([0]),
        frozenset([20, SINGLETON // 6]),
    }


def test_a_memorised_wrong_label_is_found_from_earlier_epochs(run):
    assert [(a, b // 6) for a, b in likely(run, "wrong_label")] == [(WRONG, WRONG // 6)]


def test_an_unknown_image_gets_a_name_and_a_stranger_does_not(run):
    assert [(a, b // 6) for a, b in likely(run, "unknown_image")] == [(UNKNOWN, 25)]


def test_every_verdict_settles_its_suspect_until_it_is_undone(run):
    for kind, verdicts in {
        "same_identity": ("same", "different"),
        "wrong_label": ("move", "different", "exclude"),
        "unknown_image": ("same", "different"),
        "duplicate": ("exclude", "different", "same"),
    }.items():
        before = likely(run, kind)
        for verdict in verdicts:
            given = add_verdict(run, verdict, *map(int, before[0]))
            assert len(likely(run, kind)) == len(before) - 1, (kind, verdict)
            undo_verdict(run, given)
            assert likely(run, kind) == before


def test_pixels_tell_copies_from_lookalikes_and_copies_across_identities_come_first(tmp_path):
    rng = np.random.default_rng(0)
    images = [Image.fromarray(rng.integers(0, 256, (12, 12), np.uint8)).resize((120, 120)) for _ in range(12)]
    images[1], images[9] = images[0].resize((90, 90)), images[4].point(lambda level: 0.9 * level)
    paths = [tmp_path / f"{i}.jpg" for i in range(12)]
    for image, path in zip(images, paths, strict=True):
        image.save(path, quality=70)
    embeddings = rng.normal(size=(12, 16))
    embeddings[[1, 9, 7]] = embeddings[[0, 4, 6]]  # 6 and 7 only look alike to the model
    run = record(tmp_path / "run", np.arange(12) // 3, [embeddings], paths)
    assert likely(run, "duplicate") == [(4, 9), (0, 1)]


def test_the_command_prints_them_likeliest_first(run, capsys):
    assert main(["suspects", str(run.folder)]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert ",".join(table.columns) == "kind,image_a,image_b,identity_a,identity_b,score"
    assert table["score"].is_monotonic_decreasing
    first_wrong = table[table["kind"] == "wrong_label"].iloc[0]
    assert first_wrong[["image_a", "identity_a", "identity_b"]].tolist() == [f"item {WRONG}", "id15", "id10"]


def test_the_smallest_run_has_no_trouble(tmp_path):
    assert (
        find_suspects(record(tmp_path, list("aabb"), [np.eye(4)[[0, 0, 1, 1]] + 0.3 * np.eye(4)]))
        .query("score > 0.5")
        .empty
    )


@pytest.mark.parametrize("noise", [0.3, 1, 1.5, 3], ids=["good", "fair", "poor", "useless"])
@pytest.mark.parametrize("dimensions", [3, 32])
def test_on_clean_labels_under_one_percent_are_likely(noise, dimensions, tmp_path):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(300), rng.geometric(0.25, 300))
    labels = [None if individual < 60 else f"id{individual}" for individual in truth]  # unknown, and strangers
    points = rng.normal(size=(300, dimensions))[truth] + noise * rng.normal(size=(len(truth), dimensions))
    embeddings = points @ rng.normal(size=(dimensions, 32)) + 0.1 * rng.normal(size=(len(truth), 32))
    counts = find_suspects(record(tmp_path, labels, [embeddings])).query("likely")["kind"].value_counts()
    merges = counts.get("same_identity", 0)
    assert 2 * merges < 0.01 * 240 and counts.sum() - merges < 0.01 * len(truth)


def test_a_good_model_calls_the_planted_errors_likely_and_a_weak_one_says_that_it_cannot(run, tmp_path, capsys):
    assert set(find_suspects(run).query("likely")["kind"]) >= {"same_identity", "wrong_label", "duplicate"}
    weak = record(tmp_path / "weak", np.arange(140) // 4, [np.random.default_rng(0).normal(size=(140, 8))])
    assert main(["suspects", str(weak.folder)]) == 0
    said = capsys.readouterr().err
    assert said.startswith("0 of these") and "mostly its own mistakes" in said
