"""Validation never rests on what the network has been trained on."""

import shutil

import numpy as np
import pandas as pd
import pytest

from miner.cli import main
from miner.data.leaks import copies_of
from miner.errors import InputError
from miner.runs.events import read_events
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from tests.sample_data import quick_settings, train_here, write_folder


def identities(run, role):
    images = read_images(run)
    return set(images["identity"][images["role"] == role])


@pytest.mark.parametrize("make", [lambda data, _: data, shutil.copytree, lambda data, to: to.symlink_to(data) or to])
def test_validating_on_the_training_images_is_refused(make, tiny_data, tmp_path):
    with pytest.raises(InputError, match="Nothing is left to validate on: 120 images would be trained on too"):
        train_here((tmp_path / "run", quick_settings(tiny_data, val=str(make(tiny_data, tmp_path / "val")))))


def test_copies_across_splits_leave_validation_and_are_named(tmp_path):
    for seed, split in enumerate(("train", "val", "test")):
        write_folder(tmp_path / "data" / split, 4, 3, seed)
        shutil.copy(tmp_path / "data/train/id00/0.png", tmp_path / "data" / split / "id01" / "copy.png")
    run = train_here((tmp_path / "run", quick_settings(tmp_path / "data", epochs=0)))
    assert read_images(run).query("role == 'unused'")["path"].tolist() == ["val/id01/copy.png"]
    assert read_status(run).validation.startswith("12 images")
    said = " ".join(event.text for event in read_events(run))
    assert "val/id01/copy.png" in said and "test/id01/copy.png" in said


def test_two_animals_in_one_photo_are_no_copies():
    def table(*rows):
        return pd.DataFrame(rows, columns=["digest", "identity", "x0", "y0", "x1", "y1"])

    left, right, whole = (0, 0, 9, 9), (20, 0, 29, 9), (np.nan,) * 4
    images = table(("f", "b", *right), ("f", "a", *right), ("f", "b", *left), ("f", "b", *whole), ("g", "a", *left))
    assert copies_of(images, table(("f", "a", *left))).tolist() == [False, True, True, True, False]


def test_init_holds_out_only_identities_that_its_run_never_trained_on(trained_run, tiny_data, tmp_path):
    def started_from(run, name, data=tiny_data, **settings):
        settings = {"init": str(run.folder), "size": None, "epochs": 0, "val_fraction": 0.25} | settings
        return train_here((tmp_path / name, quick_settings(data, **settings)))

    second = started_from(trained_run, "second", seed=1)
    assert identities(second, "val") == identities(trained_run, "val")
    assert identities(started_from(second, "third", seed=2), "val") == identities(trained_run, "val")
    namesakes = started_from(trained_run, "namesakes", write_folder(tmp_path / "others", 20, 3, seed=7), seed=1)
    assert identities(namesakes, "val") & identities(trained_run, "train")

    everything = started_from(trained_run, "everything", val_fraction=0, epochs=1)
    with pytest.raises(InputError, match="trained on every identity"):
        started_from(everything, "nothing left")


def test_init_reads_the_same_data_as_its_run_did_and_warns_on_other_data(tiny_data, tmp_path, capsys):
    def train(data, name, *flags):
        assert main(list(map(str, ["train", data, "--run", tmp_path / name, "--epochs", 0, *flags]))) == 0
        return Run.open(tmp_path / name)

    rows = (f"{file.relative_to(tiny_data)},2,2,20,20\n" for file in tiny_data.rglob("*.png"))
    (tmp_path / "boxes.csv").write_text("Image,x0,y0,x1,y1\n" + "".join(rows))
    first = train(tiny_data, "first", "--boxes", tmp_path / "boxes.csv", "--box-margin", 0, "--size", 16)
    second = train(tiny_data, "second", "--init", first.folder)
    assert (read_images(second)["x1"] == 20).all() and read_settings(second.settings_file).box_margin == 0
    assert "had boxes" not in capsys.readouterr().err
    third = train(write_folder(tmp_path / "other", 4, 3, seed=3), "third", "--init", first.folder, "--box-margin", 0.05)
    assert "had boxes, and these images have none" in capsys.readouterr().err
    assert read_settings(third.settings_file).box_margin == 0.05


def test_a_missing_init_run_is_named_and_can_be_corrected(run_copy, tiny_data, tmp_path):
    moved, gone = run_copy.folder, tmp_path / "gone"
    with pytest.raises(InputError, match=r"gone \(--init\).*correct init"):
        train_here((tmp_path / "run", quick_settings(tiny_data, init=str(gone), size=None, val_fraction=0)))
    run = Run.open(tmp_path / "run")
    run.settings_file.write_text(run.settings_file.read_text().replace(gone.name, moved.name))
    assert read_status(train_here(run)).epochs_done == 1
