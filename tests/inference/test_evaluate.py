import shutil

import pandas as pd
import pytest

import miner
from miner.runs.history import read_epochs
from miner.runs.status import read_status
from tests.inference.commands import evaluated, run_command
from tests.sample_data import quick_settings, train_here, write_folder


def lay_out(folder, tiny_data, pictures):
    """Files by name, each a copy of one of the pictures numbered from 0. Any network finds copies alike."""
    for name, picture in pictures.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(tiny_data / f"id{picture:02d}" / "0.png", folder / name)
    return folder


def test_each_scored_image_gets_a_row_that_agrees_with_the_scores(trained_run, tiny_data, tmp_path):
    for _ in range(2):
        scores = evaluated(trained_run, tiny_data, "-o", tmp_path / "rows.csv")
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert len(rows) == scores["images"] and (rows["match"].str[:4] == rows["identity"]).all()
    assert (rows["rank"] == 1).mean() == scores["precision_at_1"] == (rows["identity_1"] == rows["identity"]).mean()
    assert (rows["rank"] <= 5).mean() == scores["top_5_accuracy"]
    assert rows["average_precision"].mean() == pytest.approx(scores["mean_average_precision"])
    assert scores["map_at_r"] < scores["mean_average_precision"]


def test_training_images_are_noticed_under_any_name(trained_run, tiny_data, tmp_path):
    for number, folder in enumerate(tiny_data.iterdir()):
        shutil.copytree(folder, tmp_path / f"other{number}")
    assert evaluated(trained_run, tmp_path)["trained_on"] == 90


def test_the_training_images_of_the_run_that_it_started_from_count_too(trained_run, tiny_data, tmp_path):
    data = write_folder(tmp_path / "data", 4, 2, seed=1)
    run = train_here((tmp_path / "run", quick_settings(data, epochs=0, size=None, init=str(trained_run.folder))))
    assert evaluated(run, tiny_data)["trained_on"] == 90


def test_a_run_with_no_model_says_so(tiny_data, tmp_path):
    with miner.watch(tmp_path, miner.PairMiner(list("aabb"))):
        pass
    for command in ("evaluate", "embed", "identify"):
        assert "your own loop" in run_command(command, tmp_path, tiny_data, "-o", tmp_path / "out", expect=2).err


def test_the_validation_split_is_the_one_that_the_run_held_out(trained_run, tiny_data):
    scores, best = evaluated(trained_run, tiny_data, "--split", "val"), read_status(trained_run).best_epoch
    assert scores["map_at_r"] == pytest.approx(read_epochs(trained_run)["scalars"][best]["map_at_r"])
    assert (scores["images"], scores["trained_on"]) == (30, 0)


def test_query_flags_choose_the_queries_and_the_gallery(trained_run, tiny_data, tmp_path):
    pictures = {"a1.png": 0, "a2.png": 0, "a3.png": 1, "b1.png": 1, "b2.png": 1, "b3.png": 0}
    rows = [f"{name[0]},{name},validation,{name[1] != '3'},{name[1] == '3'}\n" for name in pictures]
    (file := lay_out(tmp_path, tiny_data, pictures) / "df.csv").write_text(
        "label,path,split,is_query,is_gallery\n" + "".join(rows)
    )
    for flags in (("--split", "val"), ()):
        scores = evaluated(trained_run, file, *flags)
        assert scores["precision_at_1"] == 0
        assert scores["rests_on"] == "4 queries of 2 identities, against a gallery of 2 images"
    assert evaluated(trained_run, file, "--split", "all")["images"] == 6


@pytest.mark.parametrize(
    ("lookalike", "precision"),
    [("0000_c3s1_000001_00", 0), ("-1_c3s1_000001_00", 1), ("0011_c1s1_000002_00", 1), ("0012_c1s1_000002_00", 0)],
    ids=["distractor", "junk", "own camera", "another person on that camera"],
)
def test_market_names_follow_markets_rules(lookalike, precision, trained_run, tiny_data, tmp_path):
    pictures = {"query/0011_c1s1_000001_00.png": 0, "bounding_box_test/0011_c2s1_000001_00.png": 1}
    data = lay_out(tmp_path / "data", tiny_data, pictures | {f"bounding_box_test/{lookalike}.png": 0})
    scores = evaluated(trained_run, data, "--identity-prefix", "-o", tmp_path / "rows.csv")
    assert scores["precision_at_1"] == precision and "Market-1501's rule" in scores["rests_on"]
    assert pd.read_csv(tmp_path / "rows.csv")["match"].item().endswith("0011_c2s1_000001_00.png")


def test_a_match_with_a_copy_is_owned_up_to(trained_run, tiny_data, tmp_path):
    data = lay_out(tmp_path, tiny_data, {"a/1.png": 0, "a/2.png": 0, "b/1.png": 1})
    assert "2 of the images scored were matched with a copy" in run_command("evaluate", trained_run.folder, data).err
