import json
import shutil

import pandas as pd
import pytest

from miner.runs.history import read_images
from miner.runs.records import update_images
from miner.runs.verdicts import add_verdict
from tests.inference.commands import identified, run_command
from tests.sample_data import quick_settings, train_here, write_folder


def test_identify_names_known_images_and_keeps_a_row_for_a_broken_one(run_copy, photos, tmp_path):
    run_command("identify", run_copy.folder, photos, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv", keep_default_na=False).set_index("image")
    assert table["identity_1"].to_dict() == {"first.png": "id03", "second.png": "id11", "torn.png": ""}
    assert table["nearest_1"]["first.png"] == "id03/0.png"
    assert "known format" in table["problem"]["torn.png"]
    ranked = table.loc["first.png", [f"identity_{place}" for place in range(1, 6)]]
    assert len(set(ranked)) == 5 and "new_individual" in set(ranked)


def test_another_gallery_needs_no_retraining(run_copy, tmp_path):
    gallery = write_folder(tmp_path / "gallery", ["x", "y"], 1, seed=5)
    run_command("identify", run_copy.folder, gallery, "--gallery", gallery, "-o", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["identity_1"].tolist() == ["x", "y"]
    assert table["identity_4"].isna().all()


def test_a_submission_copies_the_samples_header_rows_and_word(run_copy, photos, tmp_path):
    sample = tmp_path / "sample_submission.csv"
    sample.write_text("Image,Id\ntorn.png,new_whale w_1\nsecond.png,new_whale w_1\nfirst.png,new_whale w_1\n")
    run_command("identify", run_copy.folder, photos, "--submission", sample, "-o", tmp_path / "out.csv")
    header, torn, second, first = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, torn) == ("Image,Id", "torn.png,new_whale")
    assert second.startswith("second.png,id11 ") and first.startswith("first.png,id03 ")
    assert len(first.split()) == 5 and "new_whale" in first.split()


def test_a_run_on_all_the_data_takes_its_threshold_from_another(run_copy, tiny_data, photos, tmp_path):
    whole = train_here((tmp_path / "whole", quick_settings(tiny_data, val_fraction=0)))
    for flags, ranks_new in (((), False), (("--threshold-from", run_copy.folder), True)):
        run_command("identify", whole.folder, photos, "-o", tmp_path / "out.csv", *flags)
        assert ("new_individual" in (tmp_path / "out.csv").read_text()) == ranks_new


@pytest.mark.parametrize(
    "header", ["Id,Image", "row,Image,Id,Usage", "predictions,weight,image"], ids=["swapped", "extra", "both"]
)
def test_a_samples_columns_may_come_in_any_order(header, run_copy, photos, tmp_path):
    cells = {"row": ["1", "2"], "Usage": "Public", "weight": "007", "Id": "new_whale", "predictions": "new_whale"}
    cells["Image"] = cells["image"] = ["second.png", "first.png"]
    given = pd.DataFrame({name: cells[name] for name in header.split(",")})
    given.to_csv(sample := tmp_path / "sample.csv", index=False)
    for _ in range(2):  # an earlier submission may be written over
        run_command("identify", run_copy.folder, photos, "--submission", sample, "-o", tmp_path / "out.csv")
    written, answers = pd.read_csv(tmp_path / "out.csv", dtype=str), "Id" if "Id" in given else "predictions"
    assert written.drop(columns=answers).equals(given.drop(columns=answers))
    assert written[answers].str.split().str[0].tolist() == ["id11", "id03"]


def test_unreadable_photos_never_block_a_good_one(run_copy, photos):
    (photos / "second.png").write_bytes(b"")
    assert identified(run_copy, photos)[0]["identity_1"].tolist() == ["id03", "", ""]
    (photos / "first.png").unlink()
    assert (identified(run_copy, photos)[0]["problem"] != "").tolist() == [True, True]


def test_the_cached_threshold_is_the_fitted_one_and_follows_verdicts(run_copy, photos):
    def threshold():
        return identified(run_copy, photos, "--new-fraction", 0.5)[1]["threshold"]

    first, again = threshold(), threshold()
    held_out = read_images(run_copy).query("role == 'val'").index
    add_verdict(run_copy, "same", int(held_out[0]), int(held_out[-1]))
    corrected = threshold()
    for cached in run_copy.checkpoints_folder.glob("*.npz"):
        cached.write_bytes(cached.read_bytes()[:200])
    assert first == again != corrected == threshold()


def test_a_given_threshold_is_used_and_its_error_rates_are_told(run_copy, photos):
    for given, rates in ((-1, (0, 1)), (0.9999, (1, 0))):
        table, report = identified(run_copy, photos, f"--threshold={given}")
        threshold = report["threshold"]
        assert (threshold["value"], threshold["false_new_rate"], threshold["false_match_rate"]) == (given, *rates)
        assert (table["identity_2"]["first.png"] == "new_individual") == (given > 0)
    assert "-1 to 1" in run_command("identify", run_copy.folder, photos, "--threshold", 2, "-o", photos, expect=2).err


def test_a_model_that_knows_nobody_says_so_and_does_not_call_everyone_new(tmp_path):
    strangers = write_folder(tmp_path / "strangers", 200, 1)
    for number, file in enumerate(sorted(strangers.glob("*/*.png"))):  # so that an identity's images are unrelated
        (folder := tmp_path / ("data" if number < 160 else "photos") / f"id{number // 4}").mkdir(
            exist_ok=True, parents=True
        )
        file.rename(folder / f"{number}.png")
    run = train_here((tmp_path / "run", quick_settings(tmp_path / "data", epochs=0, val_fraction=0.5)))
    result = run_command("identify", run.folder, tmp_path / "photos", "-o", tmp_path / "out.csv", "--json")
    threshold = json.loads(result.out)["threshold"]
    assert "separates nothing" in result.err and not threshold["separates"]
    assert threshold["false_new_rate"] == 0 and threshold["false_match_rate"] > 0.9
    assert (pd.read_csv(tmp_path / "out.csv")["identity_1"] == "new_individual").mean() < 0.1


def test_the_gallery_follows_its_files(tmp_path):
    data = write_folder(tmp_path / "data", 6, 3)
    run = train_here((tmp_path / "run", quick_settings(data, epochs=0)))
    (photos := tmp_path / "photos").mkdir()
    shutil.copy(data / "id01" / "0.png", photos / "photo.png")

    def answer(*flags):
        table, report = identified(run, photos, *flags)
        return table["nearest_1"].item(), " ".join(report["warnings"])

    assert answer() == ("id01/0.png", "")
    for old, new in (("id01", "aside"), ("id02", "id01"), ("aside", "id02")):
        (data / old).rename(data / new)
    nearest, warnings = answer()
    assert nearest == "id02/0.png" and "Changed since training: 6 images" in warnings

    (data / "id02" / "0.png").unlink()
    nearest, warnings = answer("--threshold=-1")
    assert nearest != "id02/0.png" and "Left out of the gallery: 1 image of the run: id02/0.png" in warnings
    add_verdict(run, "exclude", 6, 7)
    assert "Left out" not in answer()[1]

    data.rename(tmp_path / "moved")
    assert answer("--threshold=-1")[0] == nearest and "is gone" in answer()[1]
    for cached in run.checkpoints_folder.glob("*.npz"):
        cached.unlink()
    assert "correct `data`" in run_command("identify", run.folder, photos, "-o", tmp_path / "x.csv", expect=2).err
    run.settings_file.write_text(run.settings_file.read_text().replace('data"', 'moved"'))
    assert answer("--threshold=-1")[0] == nearest and "is gone" not in answer()[1]


def test_data_options_reach_the_gallery_and_its_broken_images_are_told(run_copy, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "known")
    (gallery := tmp_path / "gallery.csv").write_text("Image,Who,Id\nfirst.png,a,x\nsecond.png,b,x\ntorn.png,c,x\n")
    flags = "--gallery", gallery, "--images", tmp_path / "known"
    table, report = identified(run_copy, photos, *flags, "--identity-column", "Who")
    assert table["identity_1"].tolist() == ["a", "b", ""]
    assert any(warning.startswith("Gallery: Skipped 1 image: torn.png") for warning in report["warnings"])
    arguments = "identify", run_copy.folder, photos, *flags, "--identity-column", "Whom", "-o", tmp_path / "x.csv"
    assert "no column 'Whom'" in run_command(*arguments, expect=2).err


def test_error_rates_say_what_they_were_measured_on(run_copy, tiny_data, photos, tmp_path):
    def threshold(*flags, run=run_copy):
        return identified(run, photos, *flags)[1]["threshold"]

    own = threshold()
    assert (own["basis"], own["caveat"]) == ("30 validation images of 5 identities", "")
    assert own["false_new_interval"][1] - own["false_new_interval"][0] > 0.4  # five identities show little
    large, small = (write_folder(tmp_path / str(count), count, 2, seed=9) for count in (12, 3))
    assert threshold("--gallery", large)["basis"] == "24 of the gallery's images, of 12 identities"
    for gallery in (small, tiny_data):  # too few identities, and too few that were not trained on
        assert "for the run's own gallery" in threshold("--gallery", gallery)["text"]
    whole = train_here((tmp_path / "whole", quick_settings(tiny_data, epochs=0, val_fraction=0)))
    assert threshold(run=whole) is None
    borrowed = threshold("--threshold-from", run_copy.folder, run=whole)
    assert borrowed["value"] == own["value"] and "of the model of copy" in borrowed["text"]


def test_new_labels_and_a_replaced_image_of_a_run_without_digests_are_told(tmp_path):
    data = write_folder(tmp_path / "data", 4, 2)
    rows = [f"{file.relative_to(data).as_posix()},{file.parent.name}\n" for file in sorted(data.glob("*/*.png"))]
    (labels := data / "labels.csv").write_text("Image,Id\n" + "".join(rows))
    run = train_here((tmp_path / "run", quick_settings(labels, epochs=0)))
    update_images(run, read_images(run)[["digest"]].assign(digest=""))  # as in format 1
    assert not identified(run, data / "id00")[1]["warnings"]
    shutil.copy(data / "id02" / "0.png", data / "id01" / "0.png")
    labels.write_text(labels.read_text().replace(",id03", ",Bella"))
    replaced, relabelled = identified(run, data / "id00")[1]["warnings"]
    assert "1 image of the run (id01/0.png)" in replaced and "another identity to 2 images (id03/0.png" in relabelled
