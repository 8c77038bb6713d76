import json

import pandas as pd
import pytest

from miner.data.catalog import load_catalog
from miner.data.inspection import inspect_catalog
from miner.data.splits import plan_split
from miner.errors import InputError


def table(identities, split="", view="", encounter=""):
    return pd.DataFrame({"identity": identities, "split": split, "view": view, "encounter": encounter})


def pairs(count):
    return [f"w{number}" for number in range(count)] * 2


def held_out(rows, fraction=0.2, seed=0):
    return set(rows.identity[plan_split(rows, fraction, seed) == "val"])


def test_whole_identities_are_held_out_and_never_unknowns_or_singletons():
    rows = table([*pairs(50), "", "", "alone"])
    roles = plan_split(rows, 0.2, 0)
    assert len(held_out(rows)) == 10
    assert not held_out(rows) & set(rows.identity[roles == "train"])
    assert roles.tail(3).tolist() == ["train"] * 3


def test_the_choice_depends_on_the_seed_and_not_on_the_order():
    rows = table(pairs(50))
    assert held_out(rows) == held_out(rows[::-1]) != held_out(rows, seed=1)


@pytest.mark.parametrize(("count", "fraction", "expected"), [(50, 0, 0), (3, 0.5, 0), (4, 0.01, 2), (10, 0.99, 8)])
def test_training_and_validation_each_get_two_identities_or_there_is_no_validation(count, fraction, expected):
    assert len(held_out(table(pairs(count)), fraction)) == expected


def test_identities_that_were_trained_on_before_are_not_held_out():
    rows = table(pairs(10))
    roles = plan_split(rows, 0.5, 0, never_held_out={f"w{number}" for number in range(7)})
    assert set(rows.identity[roles == "val"]) == {"w7", "w8", "w9"}


def test_given_splits_win():
    rows = table([*pairs(10), *"abcd"], ["train"] * 20 + ["val", "test", "query", "gallery"])
    assert plan_split(rows, 0.5, 0).tolist() == ["train"] * 20 + ["val", "test", "test", "test"]


def test_a_test_split_of_known_individuals_is_left_alone():
    rows = table(pairs(10) * 2, ["train"] * 20 + ["test"] * 20)
    assert plan_split(rows, 0.2, 0).value_counts().to_dict() == {"test": 20, "train": 16, "val": 4}


def test_identities_seen_in_one_encounter_are_not_held_out():
    assert held_out(table(pairs(10), encounter=["a"] * 18 + ["b"] * 2), 0.5) == {"w8", "w9"}


@pytest.mark.parametrize(
    "rows", [table(["a", "a", "b", "", ""]), table(pairs(5), "test"), table(pairs(2), view=["l", "l", "r", "r"])]
)
def test_fewer_than_two_trainable_identities_is_an_error(rows):
    with pytest.raises(InputError, match="at least two identities"):
        plan_split(rows, 0.1, 0)


def test_the_inspection_counts_what_is_readable_and_names_known_individuals(photos):
    trained = [f"train/{name}/{number}.png" for name in "abcd" for number in (1, 2)]
    folder = photos(*trained, "train/e/1.png", "train/e/2.png", "train/unknown/1.png", "test/a/1.png")
    (folder / "train/e/2.png").write_text("broken")
    inspection = inspect_catalog(load_catalog(str(folder)), read_images=True, val_fraction=0.5, seed=0)
    report = json.loads(json.dumps(inspection.to_json()))
    counts = [report[key] for key in ("images", "identities", "unknown", "singletons", "trainable", "unreadable")]
    assert counts == [11, 5, 1, 1, 9, 1]
    assert report["known_individuals"] and report["planned"]["val"]["identities"] == 2
    assert "known individuals" in inspection.to_text() and "train/e/2.png" in inspection.to_text()


@pytest.mark.parametrize("content", [None, "broken"])
def test_untrainable_data_is_inspected_with_a_note(photos, content):
    folder = photos("a/1.png")
    if content:
        (folder / "a/1.png").write_text(content)
    inspection = inspect_catalog(load_catalog(str(folder)), read_images=True, val_fraction=0.1, seed=0)
    assert inspection.planned == {} and "cannot be trained on" in inspection.to_text()
