"""The real command, in real processes."""

import io
import signal
import subprocess
import time

import numpy as np
import pandas as pd
import psutil
import pytest

from miner.cli import main
from miner.runs.commands import send
from miner.runs.history import read_epochs, read_refreshes
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.inference.commands import evaluated
from tests.sample_data import command, pair_miner, pair_miner_json, wait_for_status


def test_status_and_pairs_of_a_finished_run(trained_run):
    status = pair_miner_json("status", trained_run.folder)
    expected = {"state": "finished", "epochs_done": 4, "mode": "lap", "refreshes": 2, "device": "cpu"}
    assert {name: status[name] for name in expected} == expected

    pairs = pd.read_csv(io.StringIO(pair_miner("pairs", trained_run.folder).stdout))
    assert ",".join(pairs.columns) == "epoch,kind,image_a,image_b,identity_a,identity_b,cost"
    assert pairs.groupby(["epoch", "kind"]).size().to_dict() == {(4, "matching"): 90, (4, "different"): 90}
    assert ((pairs["identity_a"] == pairs["identity_b"]) == (pairs["kind"] == "matching")).all()
    assert set(pd.concat([pairs["image_a"], pairs["image_b"]]).value_counts()) == {4}
    assert (pairs["image_a"].str.split("/").str[0] == pairs["identity_a"]).all()


def test_evaluate_says_which_checkpoint_and_owns_up_to_training_images(trained_run, tiny_data):
    scores = evaluated(trained_run, tiny_data)
    assert 0.3 < scores["map_at_r"] <= scores["precision_at_1"] <= 1
    assert (scores["images"], scores["identities"], scores["trained_on"]) == (120, 20, 90)
    assert scores["checkpoint"] == f"best (epoch {read_status(trained_run).best_epoch})"


def test_inspect_reads_a_kaggle_file_without_its_images(tmp_path):
    (tmp_path / "train.csv").write_text("Image,Id\n1.jpg,a\n2.jpg,a\n3.jpg,new_whale\n4.jpg,b\n")
    report = pair_miner_json("inspect", tmp_path / "train.csv", "--labels-only")
    assert [report[name] for name in ("images", "identities", "unknown", "singletons", "trainable")] == [4, 2, 1, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train {data} --run {run}", "never overwritten"),
        ("train {data}/nowhere --run {new}", "no file or folder"),
        ("train {data} --run {new} --hardness 2", "hardness must be from 0 to 1"),
        ("train {data} --run {new} --device abacus", "no device 'abacus'"),
        ("train {data} --run {new} --backbone no_such_net", "--backbone builtin"),
        ("train {data} --run {new} --init {run} --size 64", "take 32x32 images"),
        ("train --run {new} --config {data}/nowhere.toml", "nowhere.toml"),
        ("resume {run}", "already done 4 epochs"),
        ("resume {run} --epochs 200000", "epochs must be from 0 to 100000"),
        ("send {run} stop", "the run is finished"),
        ("pairs {run} --epoch 5", "epochs 1 to 4"),
        ("status {data}", "is not a run"),
    ],
)
def test_bad_input_exits_2_with_its_cause_and_leaves_nothing(
    arguments, cause, trained_run, tiny_data, tmp_path, capsys
):
    places = {"data": tiny_data, "run": trained_run.folder, "new": tmp_path / "new"}
    assert main([word.format(**places) for word in arguments.split()]) == 2
    assert cause in capsys.readouterr().err
    assert not places["new"].exists()
    assert read_status(trained_run).state == "finished"


def test_a_refused_fork_leaves_nothing(run_copy, tmp_path):
    run_copy.checkpoint_file(4).write_bytes(b"half")
    assert main(["fork", str(run_copy.folder), "-o", str(tmp_path / "control"), "--epochs", "5"]) == 2
    assert not (tmp_path / "control").exists()


def test_training_ends_with_its_own_last_line_and_no_library_s_complaint(tiny_data, tmp_path):
    result = pair_miner("train", tiny_data, "--run", tmp_path / "run", "--epochs", 1, "--size", 16)
    assert (result.stdout + result.stderr).splitlines()[-1].startswith("Epoch 1")


def test_a_bug_keeps_its_traceback(trained_run, monkeypatch):
    monkeypatch.setattr("miner.cli.running.read_status", lambda run: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match="broadcast"):
        main(["status", str(trained_run.folder)])


def test_redirected_output_holds_any_name(tmp_path, monkeypatch):
    (tmp_path / "labels.csv").write_text("Image,Id\n1.jpg,鯨\n2.jpg,鯨\n", "utf-8")
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "鯨" in subprocess.check_output(command("inspect", tmp_path / "labels.csv", "--labels-only")).decode()


def test_a_failed_download_names_the_offline_choice(tiny_data, tmp_path, monkeypatch, start):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    said = start("miner", "train", tiny_data, "--run", tmp_path / "run", "--backbone", "resnet18.a1_in1k").finish(2)
    assert "Cannot load the backbone resnet18.a1_in1k" in said and "--backbone builtin" in said


def test_a_running_miner_obeys_every_command(tiny_data, tmp_path, start):
    folder = tmp_path / "run"
    miner = start("miner", "train", tiny_data, "--run", folder, "--epochs", 999, "--refresh-every", 30, "--size", 16)
    wait_for_status(folder, lambda status: status.epochs_mined)
    run = Run.open(folder)

    def epoch_after(*commands):
        for name, *value in commands:
            send(run, name, *value)
        later = read_status(run).epochs_mined + 2
        wait_for_status(folder, lambda status: status.epochs_mined >= later)
        return read_epochs(run).loc[later]

    assert epoch_after(["random"])["mode"] == "random"
    assert epoch_after(["lap"], ["hardness", 0.9], ["refresh"])[["mode", "hardness"]].tolist() == ["lap", 0.9]
    assert read_refreshes(run)["reason"].tolist().count("requested") == 1

    assert pair_miner("send", folder, "pause").stdout == "Paused.\n"
    assert "Another miner" in pair_miner("resume", folder, expect=2).stderr
    paused = read_status(run)
    time.sleep(0.5)
    assert (read_status(run).state, read_status(run).epochs_done) == ("paused", paused.epochs_done)
    epoch_after(["unpause"])

    children = miner.children()
    psutil.Process(miner.pid).send_signal(signal.SIGTERM)
    assert miner.wait(60) == 0
    assert read_status(run).state == "stopped"
    assert not any(child.is_running() for child in children)
