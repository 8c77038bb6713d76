"""Two real gloo processes on loopback."""

import json

import numpy as np
import psutil

from miner.runs.commands import send
from miner.runs.history import read_epochs, read_pairs, read_partners, read_results
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.sample_data import train_here, wait_for_status, wait_until


def test_ranks_of_a_users_loop_share_each_epochs_pairs(start_ranks, tmp_path):
    for rank in start_ranks("tests.loops.distributed_loop", tmp_path):
        rank.finish()
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert np.sort(first[0] + second[0], axis=0).T.tolist() == [list(range(52))] * 2
    for epoch in (1, 2):
        mined = read_pairs(Run.open(tmp_path / "run"), epoch, "different")[["a", "b"]].to_numpy().tolist()
        assert first[epoch] and second[epoch]
        assert sorted(first[epoch] + second[epoch]) == sorted(mined)


def test_two_ranks_train_fail_visibly_obey_and_resume_at_another_size(
    start, start_ranks, gloo_port, tiny_data, tmp_path
):
    folder = tmp_path / "run"
    torchrun = "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={gloo_port}"
    flags = ("--epochs", 999, "--batch-size", 24, "--size", 16, "--device", "cpu")
    launcher = start(*torchrun, "-m", "miner", "train", tiny_data, "--run-dir", folder, *flags)
    wait_for_status(folder, lambda status: status.epochs_done >= 2)
    next(rank for rank in psutil.Process(launcher.pid).children() if rank.environ()["RANK"] == "1").kill()
    assert launcher.wait() != 0
    failed = wait_for_status(folder, lambda status: not status.active)
    assert failed.state == "failed"

    # A cost is written only by the rank that trained on the pair, and no pair was trained on twice.
    run = Run.open(folder)
    trained, takes_part = read_results(run, 2), read_partners(run, 2)["different"] >= 0
    for kind in ("matching_cost", "different_cost"):
        assert np.isfinite(trained[kind]).tolist() == takes_part.tolist()
    assert read_epochs(run)["images_seen"][2] < 2.2 * takes_part.sum()

    ranks = start_ranks("miner", "resume", folder)
    wait_until(lambda: read_status(run).epochs_done > failed.epochs_done)
    send(run, "stop")
    for rank in ranks:
        rank.finish()
    stopped = read_status(run)
    assert (stopped.state, stopped.device) == ("stopped", "2 x cpu")

    assert read_status(train_here(run, stopped.epochs_done + 1)).state == "finished"
