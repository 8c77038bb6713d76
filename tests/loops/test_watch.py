import runpy
from pathlib import Path

import numpy as np
import pytest
import torch

import miner
from miner.errors import InputError
from miner.runs.commands import send
from miner.runs.history import read_epochs, read_images, read_pairs, read_refreshes, read_results, read_validation
from miner.runs.run import Run
from miner.runs.status import read_baseline, read_status
from miner.runs.thumbnails import read_thumbnails
from miner.runs.verdicts import add_verdict
from tests.sample_data import write_folder

LABELS = [*np.repeat(list("abcdef"), 4).tolist(), "none"]
EMBEDDINGS = np.random.default_rng(0).normal(size=(len(LABELS), 8))


def watch(folder, **options):
    return miner.watch(folder, miner.PairMiner(LABELS, unknown="none"), **options)


def loop(monitor, epochs=1):
    sampler = miner.PairSampler(monitor, batch_size=12)
    for _ in range(epochs):
        if monitor.refresh_due():
            monitor.refresh(EMBEDDINGS)
        for step, _ in enumerate(sampler):
            monitor.step(loss=torch.tensor(float(step), requires_grad=True))
        monitor.end_epoch(accuracy=0.5)


def test_a_loop_over_texts_is_an_ordinary_run(tmp_path):
    with watch(tmp_path, texts=[f"text {i}" for i in range(25)], refresh_every=2) as monitor:
        loop(monitor, 3)
    run = Run.open(tmp_path)
    assert read_status(run).state == "finished"
    assert read_epochs(run)["refresh"].tolist() == [1, 1, 2]
    assert read_epochs(run)["scalars"][3] == {"loss": 2.0, "accuracy": 0.5}
    assert read_images(run).loc[24, ["path", "identity", "root"]].tolist() == ["text 24", "", ""]
    assert len(read_pairs(run, 3, "different")) == 24


def test_a_discarded_preview_leaves_no_record(tmp_path):
    with watch(tmp_path) as monitor:
        run = Run.open(tmp_path)
        monitor.refresh(-EMBEDDINGS[::-1])
        monitor.next_epoch()
        assert len(read_pairs(run, 1, "different")) == 24
        monitor.discard_preview()
        assert (read_status(run).epochs_mined, read_status(run).refreshes) == (0, 0)
        loop(monitor)
        with pytest.raises(InputError, match="before the first epoch"):
            monitor.discard_preview()
    assert read_refreshes(run)["reason"].tolist() == ["start"]
    assert read_status(run).epochs_done == 1


def test_the_loop_obeys_commands_and_verdicts(tmp_path):
    with watch(tmp_path, refresh_every=99) as monitor:
        run = Run.open(tmp_path)
        loop(monitor)
        send(run, "random")
        send(run, "refresh")
        add_verdict(run, "same", 0, 4)
        loop(monitor)
        assert monitor.labels[[0, 4, 8, 24]].tolist() == [0, 0, 2, -1]
        send(run, "stop")
        loop(monitor)
        pytest.fail("Stop leaves the block")
    assert (read_status(run).state, read_status(run).epochs_done) == ("stopped", 2)
    assert read_epochs(run)["mode"].tolist() == ["lap", "random"]
    assert read_refreshes(run)["reason"].tolist() == ["start", "requested"]
    assert not read_pairs(run, 2, "different").query("a < 8 and b < 8").size


def test_a_hardness_set_by_the_loop_holds_until_the_dashboard_sets_another(tmp_path):
    pair_miner = miner.PairMiner(LABELS)
    with miner.watch(tmp_path, pair_miner) as monitor:
        run = Run.open(tmp_path)
        pair_miner.hardness = 0.2
        loop(monitor)
        assert read_status(run).hardness == 0.2
        send(run, "hardness", 0.9)
        loop(monitor)
    assert read_epochs(run)["hardness"].tolist() == [0.2, 0.9]


def test_an_epoch_records_the_hardness_that_it_was_solved_with(tmp_path):
    pair_miner = miner.PairMiner(LABELS, hardness=0.3)
    with miner.watch(tmp_path, pair_miner, refresh_every=9) as monitor:
        loop(monitor)
        assert not monitor.refresh_due()  # which it learns by solving
        pair_miner.hardness = 0.9
        monitor.next_epoch()
        loop(monitor)
    assert read_epochs(Run.open(tmp_path))["hardness"].tolist() == [0.3, 0.3, 0.9]


def test_a_resume_keeps_the_miners_values_but_says_when_a_command_overrides_them(tmp_path):
    with miner.watch(tmp_path, miner.PairMiner(LABELS, hardness=0.3)) as monitor:
        loop(monitor)
        send(Run.open(tmp_path), "random")
    resumed = miner.watch(tmp_path, miner.PairMiner(LABELS, hardness=0.8), resume=True)
    with pytest.warns(UserWarning, match="The mode is random, not lap") as warned, resumed as monitor:
        loop(monitor)
    assert len(warned) == 1
    assert read_epochs(Run.open(tmp_path)).loc[2, ["mode", "hardness"]].tolist() == ["random", 0.8]


@pytest.mark.parametrize(
    ("labels", "before"),
    [
        ([3, 3, 1, 1, 0, 0, 7, 7], [3, 3, 1, 1, 0, 0, 7, 7]),
        ([3.0, 3, 1, 1, 0, 0, 7, np.nan], [3, 3, 1, 1, 0, 0, 7, -1]),
        (list("ddbbaacc"), [0, 0, 1, 1, 2, 2, 3, 3]),
    ],
)
def test_labels_keep_their_values_and_a_verdict_changes_only_its_own_items(labels, before, tmp_path):
    with miner.watch(tmp_path, miner.PairMiner(labels)) as monitor:
        assert monitor.labels.tolist() == before
        add_verdict(Run.open(tmp_path), "same", 0, 2)
        monitor.next_epoch()
        assert monitor.labels.tolist() == [before[2]] * 4 + before[4:]


def test_a_look_at_the_first_batch_is_no_epoch(tmp_path):
    with watch(tmp_path) as monitor:
        next(iter(miner.PairSampler(monitor, batch_size=12)))
        loop(monitor)
    assert read_epochs(Run.open(tmp_path))["mode"].to_dict() == {1: "lap"}


def test_a_loop_can_record_all_that_the_built_in_trainer_does(tmp_path):
    labels = np.arange(60) // 4
    rng = np.random.default_rng(0)
    noise, signal = rng.normal(size=(60, 16)), rng.normal(size=(15, 16))[labels]
    with miner.watch(tmp_path, miner.PairMiner(labels), validation=labels >= 10) as monitor:
        sampler = miner.PairSampler(monitor, batch_size=12)
        monitor.validate(noise[monitor.validation_items])
        for embeddings in (noise + 9 * signal, noise + signal / 2, noise):
            if monitor.refresh_due():
                monitor.refresh(noise + signal)
            for items in sampler:
                monitor.update(items, torch.tensor(embeddings[items], requires_grad=True))
                monitor.step()
            scores = monitor.validate(embeddings[monitor.validation_items])
            monitor.save_checkpoint(lambda file: file.write_text(str(scores["map_at_r"])))  # noqa: B023
            monitor.end_epoch()
        assert float(monitor.best_checkpoint.read_text()) == 1 > float(monitor.last_checkpoint.read_text())
    run = Run.open(tmp_path)
    assert len(list(run.checkpoints_folder.iterdir())) == 2
    assert read_baseline(run)["chance"] == pytest.approx(3 / 19) and read_baseline(run)["precision_at_1"] < 0.5
    assert read_status(run).validation == "20 images of 5 identities, each against the others"
    assert read_results(run, 1)["hit"].tolist() == [-1] * 40 + [1] * 20
    assert (read_validation(run, 3, with_distractors=True)["nearest"] < 40).any()
    assert 80 <= read_epochs(run)["images_seen"][3] <= 96

    pairs, units = read_pairs(run, 3, "different"), noise / np.linalg.norm(noise, axis=1, keepdims=True)
    assert set(pairs["a"]) == set(range(40))
    as_trained = (1 - (units[pairs["a"]] * units[pairs["b"]]).sum(axis=1)) / 2
    np.testing.assert_allclose(read_results(run, 3)["different_cost"][pairs["a"]], as_trained, atol=1e-5)


@pytest.mark.parametrize("validation", [range(8), np.arange(25) < 8, [1] * 8 + [0] * 17])
def test_validation_is_positions_or_a_mask_of_any_type(validation, tmp_path):
    with watch(tmp_path, validation=validation) as monitor:
        assert np.flatnonzero(monitor.images["role"] == "val").tolist() == list(range(8))


def test_a_ready_matrix_of_any_range_is_recorded_with_no_saturation(tmp_path):
    matrix = 500 + 100 * np.random.default_rng(0).random((25, 25))
    with watch(tmp_path) as monitor:
        monitor.refresh(costs=matrix)
        pairs = monitor.next_epoch()
        monitor.record_costs(pairs.different, pairs.different_costs + 1)
    run = Run.open(tmp_path)
    epoch, refresh = read_epochs(run).loc[1], read_refreshes(run).loc[1]
    assert (read_status(run).metric, refresh["cost_low"], refresh["cost_high"]) == ("custom", 500, 600)
    assert epoch["trained_different_cost"] == pytest.approx(matrix[*pairs.different.T].mean() + 1)
    assert np.isnan(epoch["saturation"])
    assert epoch["different_counts"].tolist() == np.histogram(pairs.different_costs, 200, (500, 600))[0].tolist()


def test_an_error_in_the_loop_fails_the_run_and_a_resume_goes_on(tmp_path):
    with pytest.raises(ZeroDivisionError), watch(tmp_path) as monitor:
        loop(monitor, 2)
        monitor.next_epoch()
        raise ZeroDivisionError("mine")
    run = Run.open(tmp_path)
    assert read_status(run).error == "ZeroDivisionError: mine"
    with pytest.raises(InputError, match="never overwritten"), watch(tmp_path):
        pass
    with pytest.raises(InputError, match="other items"), watch(tmp_path, resume=True, texts=["x"] * 25):
        pass
    with watch(tmp_path, resume=True) as monitor:
        assert monitor.epochs_done == 2
        loop(monitor)
    assert read_epochs(run)["finished_at"].notna().tolist() == [True] * 3


def test_thumbnails_are_made_only_for_the_hardest_pairs(tiny_data, tmp_path, monkeypatch):
    monkeypatch.setattr("miner.loops.watch.PAIRS_WITH_THUMBNAILS", 2)
    paths = sorted(tiny_data.rglob("*.png"))[:25]
    with watch(tmp_path, paths=paths) as monitor:
        loop(monitor)
    run = Run.open(tmp_path)
    hardest = {
        int(i) for kind in ("matching", "different") for i in read_pairs(run, 1, kind)[["a", "b"]].values[:2].flat
    }
    assert set(read_thumbnails(run, range(25))) == hardest
    assert read_images(run).loc[0, ["root", "path"]].tolist() == [str(tiny_data), "id00/0.png"]


def test_a_learned_cost_is_recorded_as_one(tmp_path):
    pair_miner = miner.PairMiner(
        LABELS, cost=lambda rows, columns: torch.sigmoid(-rows @ columns.T), cost_is_probability=True
    )
    with miner.watch(tmp_path, pair_miner) as monitor:
        loop(monitor)
    pairs = read_pairs(Run.open(tmp_path), 1, "different")
    assert read_status(Run.open(tmp_path)).metric == "learned"
    logits = (EMBEDDINGS[pairs["a"]] * EMBEDDINGS[pairs["b"]]).sum(axis=1)
    np.testing.assert_allclose(pairs["cost"], 1 / (1 + np.exp(logits)), atol=1e-5)


def test_a_wrong_length_is_named_before_any_run_is_made(tmp_path):
    with pytest.raises(InputError, match="paths must have one value for each of the 25"), watch(tmp_path, paths=["x"]):
        pass
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("example", "modes"), [("plain_pytorch", "lap lap lap"), ("metric_learning", "random lap lap")]
)
def test_the_examples_train(example, modes, tmp_path):
    torch.manual_seed(0)
    data, folder = write_folder(tmp_path / "data", 8, 3), tmp_path / "run"
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{example}.py"))["main"](data, folder, "3")
    epochs = read_epochs(Run.open(folder))
    assert epochs["mode"].tolist() == modes.split()
    assert epochs["scalars"][3]["loss"] < epochs["scalars"][1]["loss"]
