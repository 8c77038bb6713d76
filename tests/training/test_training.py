"""Whole runs, trained in this process."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from miner.data.catalog import load_catalog
from miner.errors import InputError
from miner.inference.evaluation import evaluate
from miner.model.checkpoints import Checkpoint, chosen_epoch
from miner.model.trained import Model
from miner.progress import silent
from miner.runs.events import read_events
from miner.runs.history import read_epochs, read_images, read_pairs, read_refreshes, read_results
from miner.runs.launch import planning_epochs
from miner.runs.session import Session
from miner.runs.settings import read_config, read_settings
from miner.runs.snapshots import kept_snapshots, read_snapshot
from miner.runs.status import read_status
from miner.runs.thumbnails import read_thumbnails
from miner.runs.verdicts import add_verdict
from tests.sample_data import quick_settings, swap, train_here, write_folder, write_timm_folder


def said(run):
    return "\n".join(event.text for event in read_events(run))


def test_a_run_records_what_the_pages_show(trained_run):
    epochs, images = read_epochs(trained_run), read_images(trained_run)
    assert epochs["refresh"].tolist() == [1, 1, 1, 2]
    assert read_refreshes(trained_run)["reason"].tolist() == ["start", "stale"]
    assert (epochs[["solve_seconds", "train_seconds", "record_seconds"]] > 0).all(axis=None)
    assert (epochs["embed_seconds"] > 0).tolist() == [True, False, False, True]
    assert len(read_thumbnails(trained_run, images.index)) == len(images) == 120

    pairs, embeddings = read_pairs(trained_run, 4, "different"), read_snapshot(trained_run, 2).embeddings.astype(float)
    cosines = (embeddings[pairs["a"]] * embeddings[pairs["b"]]).sum(axis=1)
    np.testing.assert_allclose(pairs["cost"], (1 - cosines) / 2, atol=1e-3)
    assert pairs["cost"].is_monotonic_increasing
    assert np.isfinite(read_results(trained_run, 3)["different_cost"]).tolist() == (images["role"] == "train").tolist()


def test_whole_identities_are_held_out_and_never_paired(trained_run):
    images = read_images(trained_run)
    assert images.groupby("identity")["role"].nunique().max() == 1
    assert read_status(trained_run).validation == "30 images of 5 identities, each against the others"
    for kind in ("matching", "different"):
        assert set(images["role"][read_pairs(trained_run, 1, kind)[["a", "b"]].to_numpy().ravel()]) == {"train"}


def test_training_beats_the_untrained_network_on_unseen_identities(tmp_path):
    data, unseen = write_folder(tmp_path / "data", 40, 8), write_folder(tmp_path / "unseen", 30, 5, seed=1)
    scores = [
        evaluate(Model.load(run), load_catalog(str(unseen)), None, silent).precision_at_1
        for run in (train_here((tmp_path / f"run{n}", quick_settings(data, epochs=n))) for n in (0, 8))
    ]
    assert 1 - scores[1] < (1 - scores[0]) / 1.5


def test_only_the_best_and_last_checkpoints_stay(trained_run):
    best = int(np.argmax([scalars["map_at_r"] for scalars in read_epochs(trained_run)["scalars"]])) + 1
    assert {int(file.stem) for file in trained_run.checkpoints_folder.glob("*.safetensors")} == {best, 4}
    assert chosen_epoch(trained_run)[1] == f"best (epoch {best})"


def test_with_no_validation_everything_trains_and_the_last_checkpoint_is_used(narrow, tiny_data, tmp_path):
    run = train_here((tmp_path / "run", quick_settings(tiny_data, val_fraction=0, epochs=2)))
    assert len(read_pairs(run, 1, "matching")) == 120
    assert chosen_epoch(run)[1] == "last (epoch 2)"


def test_random_mode_still_records_costs(narrow, tiny_data, tmp_path):
    run = train_here((tmp_path / "run", quick_settings(tiny_data, mode="random", epochs=3, refresh_every=2)))
    assert read_epochs(run)["solver"].tolist() == ["random"] * 3
    assert kept_snapshots(run) == [1, 2]
    assert np.isfinite(read_pairs(run, 3, "different")["cost"]).all()


def test_exhaustion_brings_a_refresh(narrow, tmp_path):
    data = write_folder(tmp_path / "data", identities=2, per_identity=2)
    run = train_here((tmp_path / "run", quick_settings(data, epochs=4, refresh_every=99, recipe="classic")))
    assert set(read_refreshes(run)["reason"]) == {"start", "exhausted"}


def test_a_solve_past_its_budget_gives_way_to_random_pairs(narrow, tiny_data, tmp_path):
    run = train_here((tmp_path / "run", quick_settings(tiny_data, solver="auction", solver_budget=1e-6)))
    assert read_epochs(run)["mode"].tolist() == ["random"]
    assert "Epoch 1: The solve passed its time budget" in said(run)


def test_a_dominant_identity_is_reported(tmp_path):
    write_folder(tmp_path / "data", ["big"], per_identity=20)
    data = write_folder(tmp_path / "data", ["x", "y"], per_identity=3, seed=1)
    run = train_here((tmp_path / "run", quick_settings(data, val_fraction=0)))
    assert "14 of its images sit out" in said(run)


def test_a_finished_run_trains_on_with_a_new_cycle(run_copy):
    train_here(run_copy, epochs=6)
    assert (read_status(run_copy).epochs_done, read_settings(run_copy.settings_file).epochs) == (6, 6)
    assert Checkpoint.read(run_copy.checkpoint_file(6)).notes["cycle"] == [4, 6]


def test_divergence_fails_the_run_and_spares_its_checkpoints(run_copy):
    before = chosen_epoch(run_copy)[1]
    last = Checkpoint.read(run_copy.checkpoint_file(4))
    last.groups["adamw"]["0.exp_avg"].fill_(torch.inf)
    last.write(run_copy.checkpoint_file(4))
    run_copy.settings_file.write_text(
        run_copy.settings_file.read_text().replace("refresh_every = 3", "refresh_every = 9")
    )
    with pytest.raises(FloatingPointError):
        train_here(run_copy, epochs=6)
    assert (read_status(run_copy).state, chosen_epoch(run_copy)[1]) == ("failed", before)
    assert "diverged in epoch 5" in read_status(run_copy).error


def test_collapse_is_reported(tmp_path):
    data = write_folder(tmp_path / "data", 4, 3)
    for file in data.rglob("*.png"):
        file.write_bytes((data / "id00" / "0.png").read_bytes())
    with pytest.raises(FloatingPointError, match="collapsed in epoch 1"):
        train_here((tmp_path / "run", quick_settings(data, rotation=0, zoom=0, shift=0, colour=0, val_fraction=0)))


def test_changed_labels_stop_a_resume(tmp_path):
    data = write_folder(tmp_path / "data", 4, 3)
    run = train_here((tmp_path / "run", quick_settings(data)))
    shutil.move(data / "id00" / "0.png", data / "id01" / "moved.png")
    with pytest.raises(InputError, match=r"has changed since the run began.*id00/0\.png"):
        train_here(run, epochs=2)
    assert read_status(run).epochs_done == 1


def test_swapped_photos_stop_a_resume_and_edited_tags_do_not(tmp_path):
    data = write_folder(tmp_path / "data", 4, 3)
    run = train_here((tmp_path / "run", quick_settings(data)))
    swap(data / "id00", data / "id01")
    with pytest.raises(InputError, match=r"6 images replaced by other files \(id00/0\.png"):
        train_here(run, epochs=2)
    assert (read_status(run).state, read_status(run).epochs_planned) == ("finished", 1)
    assert read_settings(run.settings_file).epochs == 1

    swap(data / "id00", data / "id01")
    Image.open(data / "id00" / "0.png").save(data / "id00" / "0.png", dpi=(300, 300))
    write_folder(data, ["newcomer"], 2, seed=9)
    assert read_status(train_here(run, epochs=2)).epochs_done == 2
    assert "2 images (newcomer/0.png" in said(run)


def test_a_stop_while_a_resume_starts_keeps_its_new_total(run_copy):
    with Session(run_copy) as session, planning_epochs(session, 5):
        session.stop()
        session.progress("Loading PyTorch")
    assert (read_status(run_copy).state, read_status(run_copy).epochs_planned) == ("stopped", 5)
    assert read_status(train_here(run_copy)).epochs_done == 5


def test_stray_files_among_the_checkpoints_stay(run_copy):
    strays = [
        run_copy.checkpoints_folder / name
        for name in ("1 of my notes.txt", "000001.safetensors.bak", "000100.safetensors")
    ]
    for stray in strays:
        stray.write_text("mine")
    assert read_status(train_here(run_copy, epochs=5)).state == "finished"
    assert all(stray.exists() for stray in strays)


def test_a_config_has_its_automatic_settings_chosen_again(trained_run, tmp_path):
    assert (read_settings(trained_run.settings_file).lr, read_settings(trained_run.settings_file).size) == (
        0.04,
        "32x32",
    )
    flags = {"backbone": str(write_timm_folder(tmp_path / "backbone")), "recipe": "classic", "epochs": 0, "size": "32"}
    again = read_settings(train_here((tmp_path / "run", read_config(trained_run.settings_file, flags))).settings_file)
    assert (again.lr, again.hardness, again.refresh_every, again.orientations) == (5e-4, 1, 5, 1)
    assert (again.batch_size, again.val_fraction) == (32, 0.25)  # typed


def test_a_damaged_checkpoint_is_named(run_copy):
    run_copy.checkpoint_file(4).write_bytes(b"half")
    with pytest.raises(InputError, match=r"000004\.safetensors is missing or damaged"):
        train_here(run_copy, epochs=5)


def test_verdicts_steer_the_next_epoch_and_reset_the_best_score(run_copy):
    images = read_images(run_copy)
    train, val = (images.index[images["role"] == role] for role in ("train", "val"))
    add_verdict(run_copy, "exclude", int(train[-1]), 0)
    version = add_verdict(run_copy, "same", int(train[0]), int(val[0]))
    train_here(run_copy, epochs=5)

    assert read_epochs(run_copy)["labels_version"].tolist() == [0, 0, 0, 0, version]
    matching, different = (read_pairs(run_copy, 5, kind) for kind in ("matching", "different"))
    assert set(matching["a"]) == {*train[:-1], *val[:6]}
    merged = [*train[:6], *val[:6]]
    assert matching["a"].isin(merged).tolist() == matching["b"].isin(merged).tolist()
    assert not (different["a"].isin(merged) & different["b"].isin(merged)).any()
    assert (read_status(run_copy).best_epoch, read_status(run_copy).validation[:24]) == (5, "24 images of 4 identitie")
    assert "best score is reset" in said(run_copy)


def test_given_validation_data_of_known_individuals_is_scored_against_training(tmp_path):
    data, val = write_folder(tmp_path / "data", 5, 4), write_folder(tmp_path / "other", 5, 1, seed=1)
    run = train_here((tmp_path / "run", quick_settings(data, val=str(val))))
    assert read_status(run).validation == "5 images of 5 known individuals, against the training images"
    assert len(read_pairs(run, 1, "matching")) == 20
    assert len(read_thumbnails(run, range(25))) == 25


def test_a_test_split_is_scored_only_on_request(tmp_path):
    write_folder(tmp_path / "data" / "train", 5, 4)
    write_folder(tmp_path / "data" / "test", 5, 2, seed=1)
    run = train_here((tmp_path / "run", quick_settings(tmp_path / "data", val_fraction=0)))
    assert list(read_epochs(run)["scalars"][1]) == ["loss"]
    scores = evaluate(Model.load(run), load_catalog(str(tmp_path / "data")), None, silent)
    assert (scores.split, scores.images, scores.known_individuals, scores.trained_on) == ("test", 10, True, 0)


def test_init_starts_from_another_runs_weights(trained_run, tiny_data, tmp_path):
    run = train_here((tmp_path / "run", quick_settings(tiny_data, init=str(trained_run.folder), size=None, epochs=0)))
    theirs, ours = (Model.load(each).network.state_dict() for each in (trained_run, run))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


def test_a_timm_backbone_loads_from_a_folder_that_the_run_then_does_without(tiny_data, tmp_path):
    folder = write_timm_folder(tmp_path / "backbone")
    given = load_file(folder / "model.safetensors")
    run = train_here((tmp_path / "run", quick_settings(tiny_data, backbone=str(folder), size="32", epochs=0)))
    shutil.rmtree(folder)

    torch.testing.assert_close(Model.load(run, "cpu").network.backbone.conv1[0].weight, given["conv1.0.weight"])
    assert read_epochs(train_here(run, epochs=1))["refresh"].tolist() == [1]
