import shutil

import numpy as np
import pytest
import torch

from miner.errors import InputError
from miner.model.checkpoints import Checkpoint
from miner.runs.commands import send
from miner.runs.history import read_epochs, read_pairs, read_partners
from miner.runs.launch import create_run
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.snapshots import read_snapshot
from miner.runs.status import read_status
from miner.training.auto_settings import choose_training
from miner.training.entry import train_run
from miner.training.piotte import HeadLoss, noise_schedule
from tests.sample_data import quick_settings, train_here


@pytest.fixture(scope="module")
def runs(tiny_data, tmp_path_factory):
    """A run of 8 epochs, and a copy of it as it stood in epoch 7, between two refreshes."""
    folder = tmp_path_factory.mktemp("piotte")
    whole = create_run(folder / "whole", quick_settings(tiny_data, recipe="piotte", epochs=8))

    def copy_once(task, done, total):
        if task == "Training epoch 7" and not (folder / "halted").exists():
            shutil.copytree(whole.folder, folder / "halted", ignore=shutil.ignore_patterns("*-journal"))

    with Session(whole, copy_once) as session:
        train_run(session)
    return whole, Run.open(folder / "halted")


def test_the_noise_follows_his_schedule():
    widths = [noise_schedule(epoch / 250) for epoch in (9, 11, 16, 70, 149, 151, 249)]
    assert widths == pytest.approx([1000, 100, 63, 1, 1, 0.5, 0.25])


def test_the_head_is_symmetric_and_mining_costs_wait_for_a_refresh():
    loss, embeddings = HeadLoss(8), torch.nn.functional.normalize(torch.randn(5, 8))
    every_pair = torch.cartesian_prod(torch.arange(5), torch.arange(5))
    before = loss.mining_cost()(embeddings, embeddings)
    torch.testing.assert_close(before, before.T)
    loss.head.weigh.bias.data += 1
    torch.testing.assert_close(loss.mining_cost()(embeddings, embeddings), before)
    loss.prepare_refresh()
    torch.testing.assert_close(loss.mining_cost()(embeddings, embeddings).ravel(), loss.costs(embeddings, every_pair))


def test_a_run_mines_the_heads_costs_ever_harder(runs):
    whole, _ = runs
    epochs, last = read_epochs(whole), Checkpoint.read(whole.checkpoint_file(8))
    assert read_status(whole).metric == "learned" and "matrix" not in last.groups["miner"]
    assert epochs["hardness"][1] < 0.05 and epochs["hardness"][6] < epochs["hardness"][8] > 0.2
    assert epochs["scalars"][8]["loss"] < 0.8 * epochs["scalars"][1]["loss"]

    loss, pairs = HeadLoss(128), read_pairs(whole, 8, "different")
    loss.load_state_dict(last.groups["loss"])
    embeddings = torch.from_numpy(read_snapshot(whole, 2).embeddings).float()
    np.testing.assert_allclose(
        pairs["cost"], loss.mining_cost()(embeddings, embeddings)[pairs["a"].tolist(), pairs["b"].tolist()], atol=5e-3
    )


def test_a_resume_computes_the_same_costs_again(runs, tmp_path):
    whole, halted = runs
    resumed = train_here(Run.open(shutil.copytree(halted.folder, tmp_path / "run")))
    assert read_partners(resumed, 8).tobytes() == read_partners(whole, 8).tobytes()


def test_the_users_hardness_ends_the_schedule(runs, tmp_path):
    run = Run.open(shutil.copytree(runs[1].folder, tmp_path / "run"))
    with Session(run):
        send(run, "hardness", 0.11)
    assert read_epochs(train_here(run))["hardness"].tolist()[-2:] == [0.11, 0.11]


def test_too_many_images_for_a_stored_matrix_are_refused():
    with pytest.raises(InputError, match=r"piotte recipe .* at most 20,000 trainable images"):
        choose_training(quick_settings("demo", recipe="piotte"), 20_001, torch.device("cpu"))
