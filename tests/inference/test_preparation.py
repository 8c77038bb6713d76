"""A model is used with the boxes, margin, views and encounters that it was trained with."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.inference.commands import evaluated, identified, run_command
from tests.sample_data import quick_settings, train_here

VIEW, ENCOUNTER = "left|right", r"day(\d)"


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """Photos in which only the box tells the individual. `data` and `later` show the same six, in one box file."""
    place, rng, boxes = tmp_path_factory.mktemp("boxed"), np.random.default_rng(0), []
    for individual in range(6):
        pattern = rng.integers(0, 250, (16, 16, 3), np.uint8)
        for folder, days in (("data", (1, 2)), ("later", (3, 3))):
            (place / folder / f"id{individual}").mkdir(parents=True)
            for side, (shot, day) in ((side, shot) for side in ("left", "right") for shot in enumerate(days)):
                photo, (x, y) = rng.integers(0, 256, (48, 48, 3), np.uint8), rng.integers(0, 32, 2)
                photo[y : y + 16, x : x + 16] = pattern
                name = f"{individual}_{side}_day{day}_{shot}.png"
                Image.fromarray(photo).save(place / folder / f"id{individual}" / name)
                boxes.append((name, x, y, x + 16, y + 16))
    pd.DataFrame(boxes, columns=["Image", "x0", "y0", "x1", "y1"]).to_csv(place / "boxes.csv", index=False)
    return place


@pytest.fixture(scope="module")
def run(place):
    options = {"boxes": str(place / "boxes.csv"), "box_margin": 0.0, "view": VIEW, "encounter": ENCOUNTER}
    return train_here((place / "run", quick_settings(place / "data", epochs=0, **options)))


def test_evaluate_scores_the_same_whichever_flags_are_repeated(run, place):
    flags = "--boxes", place / "boxes.csv", "--box-margin", 0, "--view", VIEW, "--encounter", ENCOUNTER
    plain, half, typed = (evaluated(run, place / "data", *flags[:count]) for count in (0, 2, 8))
    assert plain["precision_at_1"] == half["precision_at_1"] == typed["precision_at_1"] == 1
    assert (set(plain["carried_over"]), typed["carried_over"]) == ({"boxes", "box_margin", "view", "encounter"}, [])
    assert (
        "24 of 24 images, from the run's boxes.csv; margin 0" in run_command("evaluate", run.folder, place / "data").out
    )
    whole = evaluated(run, place / "data", "--boxes", "")
    assert whole["precision_at_1"] < 0.5 and whole["preparation"]["boxes"] == "none" and not whole["not_applied"]


def test_passing_over_a_label_files_boxes_is_warned_of(place, tmp_path):
    table = pd.read_csv(place / "boxes.csv").query("not Image.str.contains('day3')")
    table["Id"] = "id" + table["Image"].str[0]
    table.assign(Image=table["Id"] + "/" + table["Image"]).to_csv(labels := tmp_path / "labels.csv", index=False)
    cropped = train_here((tmp_path / "run", quick_settings(labels, epochs=0, images=str(place / "data"))))
    assert not evaluated(cropped, labels)["not_applied"]
    whole = run_command("evaluate", cropped.folder, labels, "--box-columns", "none")
    assert "trained on cropped images, but has no box for 24 images" in whole.err
    assert "24 of 24" not in whole.out


def test_the_runs_rules_hold_for_other_data(run, place):
    assert "nothing to score" in run_command("evaluate", run.folder, place / "later", expect=2).err  # all of one day
    scores = evaluated(run, place / "later", "--encounter", "")
    assert (scores["precision_at_1"], scores["trained_on"], scores["chance"]) == (1, 0, pytest.approx(1 / 21))


def test_identify_crops_its_photos_and_offers_only_their_own_view(run, place):
    table, report = identified(run, place / "later", "--threshold=-1")
    assert (table["identity_1"] == table.index.str[:3]).all() and not report["warnings"]
    for image, offered in table.filter(like="nearest").iterrows():
        assert offered.str.contains("left").tolist() == ["left" in image] * 5


def test_a_view_can_be_given_for_a_run_that_had_none(place, tmp_path):
    run = train_here((tmp_path / "run", quick_settings(place / "data", epochs=0)))
    for flags in ((), ("--gallery", place / "data")):
        table, _ = identified(run, place / "later", "--view", VIEW, "--threshold=-1", *flags)
        assert (table["nearest_5"].str.contains("left") == table.index.str.contains("left")).all()


def test_a_renamed_copy_is_read_as_the_run_read_it_and_a_namesake_is_not(run, place, tmp_path):
    shutil.copy(place / "data/id2/2_right_day1_0.png", tmp_path / "copy.png")
    shutil.copy(place / "later/id4/4_left_day3_0.png", tmp_path / "3_left_day1_0.png")
    table, report = identified(run, tmp_path, "--view", "")
    assert float(table["score_1"]["copy.png"]) == pytest.approx(1) and table["identity_1"]["copy.png"] == "id2"
    assert "no box for 1 image" in report["warnings"][0] and "3_left_day1_0.png" in report["warnings"][0]


def test_what_cannot_apply_is_said_before_the_scores(run, tiny_data):
    result = run_command("evaluate", run.folder, tiny_data)
    assert all(f"with --{flag}." in result.err for flag in ("boxes", "view", "encounter"))
    assert evaluated(run, tiny_data)["not_applied"] == ["boxes", "view", "encounter"]


def test_columns_carry_over_to_files_that_have_them_and_never_act_as_patterns(place, tmp_path):
    table = pd.read_csv(place / "boxes.csv").query("Image.str.contains('day[12]')")
    names = table["Image"].str.split("_", expand=True)
    table = table.assign(Image=f"{place}/data/id" + names[0] + "/" + table["Image"], Who=names[0], Id="x", day=names[2])
    for name in ("train.csv", "test.csv"):
        table.to_csv(tmp_path / name, index=False)
    settings = quick_settings(tmp_path / "train.csv", epochs=0, identity_column="Who", encounter="day", box_margin=0.0)
    run = train_here((tmp_path / "run", settings))
    for data in (tmp_path / "test.csv", place / "data"):
        scores = evaluated(run, data)
        assert (scores["precision_at_1"], scores["identities"]) == (1, 6)
        assert scores["preparation"]["encounters"].startswith("2, from the run's")
    assert evaluated(run, place / "later")["preparation"]["encounters"] == "none"


def test_cropping_otherwise_than_the_run_did_is_said(run, trained_run, place):
    assert evaluated(run, place / "data", "--box-margin", 0.3)["not_applied"] == ["box_margin"]
    assert evaluated(trained_run, place / "data", "--boxes", place / "boxes.csv")["not_applied"] == ["whole_images"]


def test_flags_for_the_photos_leave_the_gallerys_own_boxes_and_views_alone(run, place, tmp_path):
    """The photo has the name of one of the run's, and its view rule fits the run's names by accident."""
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(place / "later/id4/4_left_day3_0.png", photos / "3_right_day1_0.png")
    boxes = pd.read_csv(place / "boxes.csv").query("Image == '4_left_day3_0.png'").assign(Image="3_right_day1_0.png")
    boxes.to_csv(tmp_path / "boxes.csv", index=False)
    flags = "--boxes", tmp_path / "boxes.csv", "--view", "3_(right)|_(left)_day2"
    for gallery in ((), ("--gallery", place / "data")):
        table, report = identified(run, photos, *flags, *gallery)
        assert table["nearest_1"].item().startswith("id4/4_right") and not report["warnings"]

    (others := tmp_path / "others" / "x").mkdir(parents=True)
    shutil.copy(place / "later/id5/5_left_day3_0.png", others / "3_right_day1_0.png")
    assert (
        "crops both a photo and another"
        in identified(run, photos, *flags, "--gallery", others.parent)[1]["warnings"][0]
    )
