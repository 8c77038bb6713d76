"""The examples' real Lightning and Hugging Face trainers, steered as the dashboard steers them."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from examples import with_hugging_face, with_lightning
from miner.errors import InputError
from miner.runs.commands import send
from miner.runs.history import read_epochs, read_results
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.sample_data import run_python, wait_for_status


def lightning(data, run, epochs, resume=False, **options):
    saved = Path(f"{run}-model")
    checkpoint = next(saved.rglob("*.ckpt")) if resume else None
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False, "accelerator": "cpu"}
    with_lightning.main(data, run, epochs, checkpoint, default_root_dir=saved, **quiet, **options)


def hugging_face(data, run, epochs, resume=False):
    with_hugging_face.main(data, run, epochs, resume, disable_tqdm=True, use_cpu=True)


@pytest.mark.parametrize("train", [lightning, hugging_face])
def test_a_trainer_mines_pauses_stops_and_resumes(train, tiny_data, tmp_path):
    folder = tmp_path / "run"

    def steer():
        wait_for_status(folder, lambda status: status.epochs_done >= 3)
        run = Run.open(folder)
        try:
            send(run, "pause")
            time.sleep(0.2)  # the step in progress ends
            paused = read_status(run).epochs_done
            time.sleep(0.5)
            assert read_status(run).epochs_done <= paused + 1 and read_status(run).state == "paused"
        finally:
            send(run, "stop")

    with ThreadPoolExecutor(1) as user:
        steering = user.submit(steer)
        train(tiny_data, folder, 9999)
        steering.result()
    run = Run.open(folder)
    stopped = read_status(run)
    assert stopped.state == "stopped"

    train(tiny_data, folder, stopped.epochs_done + 3, resume=True)
    epochs = read_epochs(run)
    assert read_status(run).state == "finished" and epochs["finished_at"].notna().all()
    assert stopped.epochs_done + 2 <= len(epochs) <= stopped.epochs_done + 3
    assert epochs["mode"].tolist() == ["random"] + ["lap"] * (len(epochs) - 1)
    assert np.isfinite(read_results(run, len(epochs))["different_cost"]).all()
    with pytest.raises(InputError, match="never overwritten"):
        train(tiny_data, folder, 1)


@pytest.mark.parametrize(("train", "example"), [(lightning, with_lightning), (hugging_face, with_hugging_face)])
def test_an_error_in_the_step_fails_the_run(train, example, tiny_data, tmp_path, monkeypatch):
    monkeypatch.setattr(example.ContrastiveLoss, "forward", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train(tiny_data, tmp_path / "run", 1)
    assert read_status(Run.open(tmp_path / "run")).error.startswith("ZeroDivisionError")


def test_epochs_that_are_cut_short_stay_random_until_every_identity_has_been_seen(tiny_data, tmp_path):
    lightning(tiny_data, tmp_path / "run", 8, limit_train_batches=1)
    modes = read_epochs(Run.open(tmp_path / "run"))["mode"].tolist()
    assert len(modes) == 8 and modes[:2] == ["random"] * 2 and modes[-1] == "lap"


@pytest.mark.slow
def test_two_processes_share_each_epoch_and_stop_together(start_ranks, tiny_data, tmp_path):
    ranks = start_ranks("tests.callbacks.test_trainers", tiny_data, tmp_path)
    for name in ("hugging_face", "lightning"):
        wait_for_status(tmp_path / name, lambda status: status.epochs_done >= 2)
        run = Run.open(tmp_path / name)
        send(run, "stop")
        assert wait_for_status(tmp_path / name, lambda status: not status.active).state == "stopped"
        assert np.isfinite(read_results(run, 2)["different_cost"]).all()
        assert read_epochs(run)["images_seen"][2] <= 2.2 * 120
    assert [rank.wait() for rank in ranks] == [0, 0]


def test_a_script_with_its_own_matrix_needs_no_torch(tmp_path):
    code = "import sys, examples.lapjv_script as s; s.main(sys.argv[1], 5); assert 'torch' not in sys.modules"
    run_python(code, tmp_path)
    epochs = read_epochs(Run.open(tmp_path))
    assert set(epochs["mode"]) == {"lap"} and epochs["scalars"][5]["loss"] < epochs["scalars"][1]["loss"]


if __name__ == "__main__":
    hugging_face(sys.argv[1], Path(sys.argv[2], "hugging_face"), 9999)
    lightning(sys.argv[1], Path(sys.argv[2], "lightning"), 9999, devices=2, strategy="ddp")
