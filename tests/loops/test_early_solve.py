"""An early solve saves time and changes nothing else."""

import threading
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import miner
from miner.loops import early_solve
from miner.loops.monitor import Monitor
from miner.model.checkpoints import Checkpoint
from miner.runs.commands import send
from miner.runs.history import read_epochs, read_pairs, read_refreshes
from miner.runs.run import Run
from miner.runs.session import Stopped
from miner.runs.status import read_status
from miner.runs.verdicts import add_verdict
from tests.sample_data import quick_settings, train_here

ITEMS, EPOCHS = 120, 5
# What happens in epoch 2, once the third's solve has started.
CHANGES = {
    "mode": lambda run, pair_miner, monitor: send(run, "random"),
    "hardness": lambda run, pair_miner, monitor: send(run, "hardness", 0.3),
    "own hardness": lambda run, pair_miner, monitor: setattr(pair_miner, "hardness", 0.3),
    "verdict": lambda run, pair_miner, monitor: add_verdict(run, "same", 0, 4),
    "refresh": lambda run, pair_miner, monitor: send(run, "refresh"),
    "late batch": lambda run, pair_miner, monitor: monitor.update([0, 9], np.ones((2, 8))),
    "own batch": lambda run, pair_miner, monitor: pair_miner.update([0, 9], np.ones((2, 8))),
}


@pytest.fixture
def solves(monkeypatch):
    """Counts the early solves. They are `on` whatever the machine's cores."""
    seen = SimpleNamespace(on=True, fork=0, adopt=0)
    monkeypatch.setattr(early_solve, "has_spare_core", lambda: seen.on)
    for name in ("fork", "adopt"):

        def counted(*arguments, name=name, real=getattr(miner.PairMiner, name)):  # noqa: B008
            setattr(seen, name, getattr(seen, name) + 1)
            return real(*arguments)

        monkeypatch.setattr(miner.PairMiner, name, counted)
    return seen


def loop(folder, *, renews, change=lambda *_: None, items=ITEMS, refresh_every=99):
    """All that a loop mined and saved."""
    pair_miner, rng, saved = miner.PairMiner(np.arange(items) // 2, hardness=1), np.random.default_rng(0), []
    with miner.watch(folder, pair_miner, epochs=EPOCHS, refresh_every=refresh_every) as monitor:
        run, sampler = Run.open(folder), miner.PairSampler(monitor, batch_size=60)
        for epoch in range(1, EPOCHS + 1):
            if monitor.refresh_due():
                monitor.refresh(rng.normal(size=(items, 8)))
            for batch in sampler:
                if renews:
                    monitor.update(batch, rng.normal(size=(len(batch), 8)))
                monitor.step(loss=1.0)
            monitor.save_checkpoint(lambda file: file.touch())
            if epoch == 2:
                change(run, pair_miner, monitor)
            saved.append(pair_miner.state_dict())
            monitor.end_epoch()
    epochs = read_epochs(run)
    pairs = [read_pairs(run, epoch, kind).to_numpy() for epoch in epochs.index for kind in ("matching", "different")]
    return saved, pairs, epochs[["mode", "hardness", "refresh"]].to_numpy(), read_refreshes(run)["reason"].tolist()


@pytest.mark.parametrize(("renews", "change"), [(True, None), (False, None), *((True, name) for name in CHANGES)])
def test_the_pairs_and_the_saved_states_are_those_of_a_solve_in_its_turn(solves, tmp_path, renews, change):
    options = {"renews": renews} | ({"change": CHANGES[change]} if change else {})
    early = loop(tmp_path / "early", **options)
    counts = {None: (4, 4), "mode": (2, 1), "hardness": (3, 2), "own hardness": (3, 2)}
    assert (solves.fork, solves.adopt) == counts.get(change, (4, 3))
    solves.on = False
    np.testing.assert_equal(early, loop(tmp_path / "in turn", **options))


def test_exhaustion_that_an_early_solve_finds_brings_a_refresh(solves, tmp_path):
    early = loop(tmp_path / "early", renews=False, items=4)
    assert "exhausted" in early[-1] and solves.fork > solves.adopt
    solves.on = False
    np.testing.assert_equal(early, loop(tmp_path / "in turn", renews=False, items=4))


def test_no_solve_starts_before_a_refresh_or_after_the_last_epoch(solves, tmp_path):
    loop(tmp_path, renews=True, refresh_every=2)
    assert (solves.fork, solves.adopt) == (2, 2)  # for epochs 2 and 4


@pytest.mark.parametrize("renews", [True, False])
def test_a_solve_starts_as_soon_as_its_costs_are_final(solves, tmp_path, renews):
    embeddings = np.random.default_rng(0).normal(size=(ITEMS, 8))
    with miner.watch(tmp_path, miner.PairMiner(np.arange(ITEMS) // 2), validation=np.arange(8)) as monitor:
        monitor.refresh(embeddings)
        for batch in miner.PairSampler(monitor, batch_size=60):
            if renews:
                monitor.update(batch, embeddings[batch])
            monitor.step()
            assert solves.fork == (not renews)
        monitor.validate(embeddings[monitor.validation_items])
        assert solves.fork == 1


@pytest.mark.parametrize("command", ["pause", "stop"])
def test_a_command_ends_a_solve(solves, tmp_path, monkeypatch, command):
    ended = threading.Event()

    def endless(pair_miner, check_cancel):
        try:
            while True:
                check_cancel()
                time.sleep(0.01)
        finally:
            ended.set()

    def interrupt(run, pair_miner, monitor):
        assert not ended.is_set()
        send(run, command)
        assert ended.wait(60)
        if command == "pause":
            send(run, "unpause")

    monkeypatch.setattr(miner.PairMiner, "next_epoch", endless)
    with miner.watch(tmp_path, pair_miner := miner.PairMiner(np.arange(ITEMS) // 2)) as monitor:
        monitor.refresh(np.random.default_rng(0).normal(size=(ITEMS, 8)))
        monitor.next_epoch()
        monitor.step()
        interrupt(Run.open(tmp_path), pair_miner, monitor)
        monitor.next_epoch()
    status = read_status(Run.open(tmp_path))
    assert (status.state, status.epochs_done) == {"pause": ("finished", 2), "stop": ("stopped", 1)}[command]


def test_a_resumed_run_with_early_solves_ends_as_an_unbroken_one_without(
    solves, narrow, tiny_data, tmp_path, monkeypatch
):
    settings = quick_settings(tiny_data, epochs=4, refresh_every=9)
    solves.on = False
    unbroken = train_here((tmp_path / "unbroken", settings))
    solves.on = True
    validate = Monitor.validate

    def stop_in_epoch_3(monitor, embeddings):
        if monitor.epochs_done == 2:
            monkeypatch.setattr(Monitor, "validate", validate)
            raise Stopped
        return validate(monitor, embeddings)

    monkeypatch.setattr(Monitor, "validate", stop_in_epoch_3)
    resumed = train_here((tmp_path / "resumed", settings))
    assert read_status(resumed).epochs_done == 2
    train_here(resumed)
    assert (solves.fork, solves.adopt) == (4, 3)
    for group in ("network", "miner"):
        ours, theirs = (Checkpoint.read(run.checkpoint_file(4)).groups[group] for run in (resumed, unbroken))
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.parametrize(("threads", "ranks", "spare"), [(4, 1, False), (3, 1, True), (2, 2, False)])
def test_a_core_is_spare_if_no_rank_trains_on_it(monkeypatch, threads, ranks, spare):
    monkeypatch.setattr(early_solve.psutil, "cpu_count", lambda logical: 8 if logical else 4)
    monkeypatch.setattr(early_solve.os, "process_cpu_count", lambda: 8)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    assert early_solve.has_spare_core() == spare


@pytest.mark.parametrize(("solver", "during_steps"), [("auction", False), ("lapjv", True)])
def test_an_accelerator_needs_no_spare_core_but_keeps_its_memory_for_the_steps(solves, solver, during_steps):
    solves.on = False
    pair_miner = miner.PairMiner(np.arange(ITEMS) // 2, solver=solver)
    pair_miner.refresh(np.random.default_rng(0).normal(size=(ITEMS, 8)))
    early = early_solve.EarlySolver(SimpleNamespace(cleanups=ExitStack()), pair_miner)
    early.follow(pair_miner.next_epoch())
    assert not early.pays([torch.ones(())], steps_remain=False)
    assert early.pays([torch.ones((), device="meta")], steps_remain=False)
    assert early.pays([torch.ones((), device="meta")], steps_remain=True) == during_steps
