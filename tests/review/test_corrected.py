import pytest

from miner.cli import main
from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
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


@pytest.mark.parametrize(("flags", "identities"), [((), {"id00", "id01"}), (("--val",), {"x"})])
def test_validation_data_has_a_file_of_its_own(flags, identities, tmp_path):
    data, val = write_folder(tmp_path / "data", 2, 2), write_folder(tmp_path / "other", ["x", "y"], 2)
    run = train_here((tmp_path / "run", quick_settings(data, val=str(val), epochs=0)))
    judge(run, ("same", "x/0.png", "y/0.png"))
    assert set(read_back(export(run, tmp_path / "out.csv", *flags), val if flags else data)["identity"]) == identities
