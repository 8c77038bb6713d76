import csv
import io

import pytest

from miner.cli import main
from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.review.corrected import corrected_file, corrected_settings
from miner.runs.history import read_images
from miner.runs.verdicts import add_verdict
from tests.sample_data import quick_settings, train_here, write_folder


def judge(run, *verdicts):
    ids = {path: int(image) for image, path in read_images(run)["path"].items()}
    for kind, a, b in verdicts:
        add_verdict(run, kind, ids[a], ids[b])


def export(run, file, *flags):
    assert main(["labels", str(run.folder), "-o", str(file), *flags]) == 0
    return file


def read_back(file, images):
    return load_catalog(str(file), DataOptions(images=str(images))).table.set_index("path")


def test_a_label_file_keeps_its_own_columns_and_is_not_changed(tmp_path):
    write_folder(tmp_path / "photos", ["p"], per_identity=8)
    names = ["007", "007", "007", "=b", "=b", "c", "c", "new_whale"]
    rows = [f"p\\{i}.png;{name};note {i}" for i, name in enumerate(names)] + ["p\\lost.png;c;missing"]
    (original := tmp_path / "sheet.csv").write_text(text := "\n".join(["Survey", "Photo;Individual;Note", *rows]))
    run = train_here((tmp_path / "run", quick_settings(original, epochs=0)))
    judge(run, ("same", "p/5.png", "p/0.png"), ("move", "p/2.png", "p/3.png"), ("exclude", "p/1.png", "p/0.png"))

    corrected = export(run, tmp_path / "out" / "corrected.csv")
    assert corrected.read_text("utf-8-sig").splitlines() == [
        "Photo,Individual,Note",
        "p\\0.png,007,note 0",
        "p\\2.png,'=b,note 2",
        *(f"p\\{i}.png,=b,note {i}" for i in (3, 4)),
        *(f"p\\{i}.png,007,note {i}" for i in (5, 6)),
        "p\\7.png,new_whale,note 7",
        "p\\lost.png,007,missing",
    ]
    assert read_back(corrected, tmp_path)["identity"].tolist() == ["007", "=b", "=b", "=b", "007", "007", ""]
    assert original.read_text() == text
    assert main(["labels", str(run.folder), "-o", str(original)]) == 2


def test_folders_keep_their_splits_and_not_the_runs_own(tmp_path):
    data = tmp_path / "data"
    write_folder(data / "train", 6, 2)
    write_folder(data / "test", 2, 1)
    run = train_here((tmp_path / "run", quick_settings(data, epochs=0)))
    judge(run, ("same", "train/id00/0.png", "train/id05/0.png"))
    table = read_back(export(run, tmp_path / "corrected.csv"), data)
    assert table["split"].value_counts().to_dict() == {"train": 12, "test": 2}
    assert table["identity"]["train/id05/1.png"] == "id00"


def test_the_users_other_cells_stay_as_they_were(tmp_path):
    write_folder(tmp_path / "photos", ["p"], per_identity=4)
    rows = [
        ["Photo", " Id", "Notes", "Notes", ""],
        ["p/0.png", "a ", "+44 20", " two  spaces ", "007"],
        ["p/1.png", "a", "'=quoted", "line\r\nbreak", "1e3"],
        ["p/2.png", "b", "=A1", 'a "b", c', ""],
        ["p/3.png", "b", "@home", "NA", ""],
    ]
    with (tmp_path / "sheet.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    run = train_here((tmp_path / "run", quick_settings(tmp_path / "sheet.csv", epochs=0)))
    judge(run, ("move", "p/2.png", "p/0.png"), ("someone_else", "p/3.png", "p/0.png"))
    rows[3][1], rows[4][1] = "a", ""
    assert list(csv.reader(io.StringIO(corrected_file(run).content.decode("utf-8-sig"), newline=""))) == rows


@pytest.mark.parametrize("as_label_file", [False, True])
def test_a_merged_individual_is_not_left_in_both_train_and_val(tmp_path, as_label_file):
    data = tmp_path / "data"
    write_folder(data / "train", "abc", 2)
    write_folder(data / "val", "xyz", 2, seed=1)
    source = data / "list.csv" if as_label_file else data
    if as_label_file:
        part = dict.fromkeys("abc", "Training") | dict.fromkeys("xyz", "Validation")
        source.write_text("".join(f"{name}/{i}.png,{name},{part[name]}\n" for name in part for i in (0, 1)))
    run = train_here((tmp_path / "run", quick_settings(source, epochs=0)))
    judge(run, ("same", "train/a/0.png", "val/x/0.png"), ("move", "train/b/0.png", "val/y/0.png"))

    exported = read_back(export(run, tmp_path / "out.csv"), data)
    settings = corrected_settings(run, tmp_path / "next")
    for table in (exported, load_catalog(settings.data, settings).table):
        counts = table.groupby(["split", "identity"]).size().to_dict()
        assert counts == {("train", "a"): 4, ("train", "b"): 1, ("train", "c"): 2, ("val", "y"): 3, ("val", "z"): 2}
    assert "3 images" in corrected_file(run).notes[0]


def test_validation_data_has_a_file_of_its_own_without_individuals_merged_into_training(tmp_path):
    write_folder(tmp_path / "photos", "ab", 2)
    val = write_folder(tmp_path / "other", "wxyz", 2, seed=1)
    (data := tmp_path / "list.csv").write_text("Foto,Tier\na/0.png,a\na/1.png,a\nb/0.png,b\nb/1.png,b\n")
    settings = quick_settings(data, val=str(val), epochs=0, image_column="Foto", identity_column="Tier")
    run = train_here((tmp_path / "run", settings))
    judge(run, ("same", "x/0.png", "y/0.png"), ("same", "a/0.png", "w/0.png"))
    assert read_back(export(run, tmp_path / "val.csv", "--val"), val)["identity"].tolist() == list("xxxxzz")
    assert corrected_file(run).content.decode("utf-8-sig") == data.read_text()

    again = read_images(train_here((tmp_path / "again", corrected_settings(run, tmp_path / "next"))))
    assert again.groupby("role")["identity"].sum().to_dict() == {"train": "aabb", "val": "xxxxzz"}

    data.write_text("damaged")
    assert corrected_file(run).rows == 4 and "cannot be read now" in corrected_file(run).notes[0]
