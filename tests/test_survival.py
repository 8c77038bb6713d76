"""What days of training bring: kills, signals, full disks and things that move. All with real processes."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch

from miner.cli import main
from miner.model.checkpoints import Checkpoint
from miner.runs.history import read_partners
from miner.runs.run import Run, list_runs
from miner.runs.snapshots import kept_snapshots
from miner.runs.status import read_status
from miner.training.learner import Learner
from tests.runs.format_fixture import FORMATS
from tests.sample_data import (
    SOAK,
    pair_miner,
    quick_settings,
    train_here,
    wait_for_status,
    wait_until,
    write_folder,
)
from tests.small_disk import UNSUPPORTED


def test_a_run_that_is_killed_again_and_again_ends_like_an_unbroken_one(trained_run, tmp_path, start):
    rng = np.random.default_rng(0)
    kills_left = 50 if SOAK else 2
    while kills_left:
        folder = tmp_path / f"run{kills_left}"
        arguments = ("train", "--config", trained_run.settings_file, "--run", folder)
        for epoch in sorted(rng.choice(3, min(kills_left, 2), replace=False)):
            resumes_from = read_status(Run.open(folder)).events if folder.exists() else 0
            miner = start("miner", *arguments)
            wait_until(lambda: has_reached(folder, epoch, resumes_from))  # noqa: B023
            kill_during_a_write(miner, folder, rng)
            done = wait_for_status(folder, lambda now: not now.active).epochs_done
            assert done >= epoch
            arguments, kills_left = ("resume", folder), kills_left - 1
            if done == 4:
                break
        run = Run.open(folder)
        if read_status(run).state != "finished":
            assert read_status(run).state == "failed"
            start("miner", "resume", folder).finish()

        for epoch in range(1, 5):
            assert read_partners(run, epoch).tobytes() == read_partners(trained_run, epoch).tobytes()
        ours, unbroken = (Checkpoint.read(each.checkpoint_file(4)).groups["network"] for each in (run, trained_run))
        torch.testing.assert_close(ours, unbroken, rtol=0, atol=0)
        assert not list(folder.rglob(".draft-*"))


def has_reached(folder, epoch, events_before):
    status = (folder / "run.sqlite").exists() and read_status(Run.open(folder))
    return status and status.epochs_done >= epoch and status.events > events_before


def kill_during_a_write(miner, folder, rng):
    """Half of the time in the middle of an array file, and otherwise at any moment of an epoch."""
    if rng.random() < 0.5:
        deadline = time.monotonic() + 2
        while time.monotonic() < deadline and not any(folder.glob("*/.draft-*")):
            pass
    else:
        time.sleep(rng.uniform(0, 0.15))
    miner.kill()


def stop_with(number, miner, folder):
    """Signal the whole group, as a terminal does. The miner must leave without waiting for its work."""
    children = miner.children()
    os.killpg(miner.pid, number)
    miner.finish()
    assert read_status(Run.open(folder)).state == "stopped"
    assert not psutil.wait_procs(children, timeout=60)[1]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_solve_that_would_never_end(number, tmp_path, start):
    data, folder = write_folder(tmp_path / "data", 105, 2), tmp_path / "run"
    miner = start("miner", "train", data, "--run", folder, "--solver", "lapjv", "--val-fraction", 0, "--size", 16)

    def suspend_the_solver():
        with suppress(psutil.NoSuchProcess):
            for child in miner.children():
                if "miner.processes" in child.cmdline():
                    child.suspend()
                    return True
        return False

    wait_for_status(folder, lambda status: status.refreshes)  # the children that decode images have ended
    wait_until(suspend_the_solver)
    stop_with(number, miner, folder)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
def test_ctrl_c_does_not_wait_for_a_download(tiny_data, tmp_path, start, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as stalled_hub:
        stalled_hub.settimeout(120)
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{stalled_hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        miner = start("miner", "train", tiny_data, "--run", tmp_path / "run", "--backbone", "some/model")
        with stalled_hub.accept()[0]:
            stop_with(signal.SIGINT, miner, tmp_path / "run")


def test_a_fork_that_is_killed_half_way_leaves_no_run(run_copy, tmp_path):
    dying = "import os, shutil, miner.cli; shutil.copyfile = lambda *_: os._exit(9); miner.cli.run()"
    arguments = ["fork", run_copy.folder, "-o", tmp_path / "control", "--epochs", "5"]
    assert subprocess.run([sys.executable, "-c", dying, *arguments]).returncode == 9
    assert not (tmp_path / "control").exists() and list_runs(tmp_path) == [run_copy.folder]


@pytest.fixture
def on_a_small_disk(start, tmp_path):
    """Runs a shell script that sees an 8 MB disk at $DISK, and the command as `miner`."""

    def run_script(script, **variables):
        (tmp_path / "disk").mkdir()
        process = start("tests.small_disk", script, DISK=tmp_path / "disk", PYTHON=sys.executable, **variables)
        if process.wait() == UNSUPPORTED:
            pytest.skip("This system gives no private mounts.")
        return process.finish()

    if sys.platform != "linux":
        pytest.skip("Only Linux has private mounts.")
    return run_script


def test_a_full_disk_is_named_and_the_run_goes_on_once_there_is_room(on_a_small_disk, tiny_data):
    script = """
        head -c 5m /dev/zero > "$DISK/other"
        miner train "$DATA" --run "$DISK/run" --epochs 2 --size 16 --device cpu
        miner status "$DISK/run"
        mount -o remount,size=64m "$DISK"
        miner resume "$DISK/run"
    """
    said = on_a_small_disk(script, DATA=tiny_data)
    assert "000001.safetensors: No space left on device.\nexit 2" in said
    assert "failed: Cannot write" in said
    assert "is finished after 2 epochs" in said


def test_a_disk_too_full_to_record_the_failure_is_named_too(on_a_small_disk):
    script = """
        "$PYTHON" -c "$DIE" "$DISK/run"
        cat /dev/zero > "$DISK/other" 2> /dev/null || true
        miner status "$DISK/run"
        miner resume "$DISK/run"
    """
    die = (
        "import sys, miner.runs.run, miner.runs.launch as launch; miner.runs.run.STARTUP_SECONDS = 0; "
        "launch.create_run(sys.argv[1], launch.Settings())"
    )
    said = on_a_small_disk(script, DIE=die)
    assert "its disk is full" in said and "database or disk is full" in said


def test_a_read_only_run_can_be_read_and_used_but_not_resumed(on_a_small_disk, run_copy, tiny_data, tmp_path):
    script = """
        mount --bind "$RUN" "$DISK" && mount -o remount,bind,ro "$DISK"
        miner status "$DISK"
        miner identify "$DISK" "$DATA" -o "$RUN/../matches.csv"
        miner resume "$DISK" --epochs 5
    """
    said = on_a_small_disk(script, RUN=run_copy.folder, DATA=tiny_data)
    assert "finished" in said and len((tmp_path / "matches.csv").read_text().splitlines()) == 121
    assert said.endswith("Read-only file system.\nexit 2\n") and said.count("exit") == 1


def test_a_read_only_run_of_format_1_can_be_read(on_a_small_disk, tmp_path):
    shutil.unpack_archive(FORMATS / "1.zip", tmp_path)
    script = """
        mount --bind "$RUN" "$DISK" && mount -o remount,bind,ro "$DISK"
        miner status "$DISK"
        miner pairs "$DISK"
        "$PYTHON" -c "$SHOW" 2>&1
    """
    show = "from tests.dashboard.small_runs import *; print(html_of(open_page('app.py', run='disk')))"
    before = (tmp_path / "run" / "run.sqlite").read_bytes()
    said = on_a_small_disk(script, RUN=tmp_path / "run", SHOW=show, PAIR_MINER_RUNS=tmp_path)
    assert "finished" in said and "3,different,id0" in said and "pm-card" in said and "exit" not in said
    assert (tmp_path / "run" / "run.sqlite").read_bytes() == before


def test_a_run_follows_its_images_once_it_is_told_where_they_went(tmp_path, capsys):
    data = write_folder(tmp_path / "data", 4, 3)
    train_here((tmp_path / "run", quick_settings(data)))
    run, moved = Run.open((tmp_path / "run").rename(tmp_path / "moved run")), data.rename(tmp_path / "moved data")
    identify = ["identify", str(run.folder), str(moved), "-o", str(tmp_path / "matches.csv")]
    for arguments in (identify, ["resume", str(run.folder), "--epochs", "2"]):
        assert main(arguments) == 2
        assert f"{data} is gone" in capsys.readouterr().err

    run.settings_file.write_text(run.settings_file.read_text().replace('data"', 'moved data"'))
    assert main(identify) == 0
    assert read_status(train_here(run, epochs=2)).epochs_done == 2


def on_a_gpu(*arguments):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize("exhausted", [on_a_gpu, lambda *_: torch.empty(2**58), lambda *_: np.empty(2**58)])
def test_running_out_of_memory_is_named_and_loses_nothing(exhausted, run_copy, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(Learner, "train", exhausted)
        assert main(["resume", str(run_copy.folder), "--epochs", "5"]) == 1
    assert "Lower batch_size" in capsys.readouterr().err and "Ran out of memory" in read_status(run_copy).error
    assert read_status(train_here(run_copy)).epochs_done == 5


@pytest.mark.skipif(not SOAK, reason="set PAIR_MINER_SOAK=1")
def test_400_epochs_keep_to_their_memory_and_their_disk_budget(tiny_data, tmp_path, start):
    folder = tmp_path / "run"
    miner = start("miner", "train", tiny_data, "--run", folder, "--epochs", 999, "--disk-budget-mb", 6)
    miner_process, used = psutil.Process(miner.pid), []
    for epoch in (100, 200, 300, 400):
        wait_for_status(folder, lambda status: status.epochs_done >= epoch)  # noqa: B023
        used.append((miner_process.memory_info().rss, len(miner_process.open_files()), miner_process.num_threads()))
    pair_miner("send", folder, "stop")
    miner.wait(60)
    assert (np.subtract(used[-1], used[0]) < (50e6, 4, 4)).all(), used
    kept = [file for file in folder.rglob("*.*") if file.parent.name != "checkpoints"]
    assert sum(file.stat().st_size for file in kept) < 6.1e6
    assert 2 < len(kept_snapshots(Run.open(folder))) < read_status(Run.open(folder)).refreshes
