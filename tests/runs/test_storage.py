import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from miner.errors import InputError
from miner.mining.histograms import count_costs
from miner.outputs import replacing
from miner.runs.histograms import CENTRES, fit_calibration
from miner.runs.history import read_pairs
from miner.runs.run import FORMAT_VERSION, Run, RunError, list_runs
from miner.runs.settings import Settings, read_config, read_settings, write_settings
from miner.runs.snapshots import kept_snapshots, read_snapshot, thin_snapshots


def new_run(folder):
    return Run.create(folder, mode="lap", hardness=0.5)


def test_a_folder_with_anything_in_it_is_never_taken(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(RunError, match="never overwritten"):
        new_run(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_a_newer_format_is_named(tmp_path):
    run = new_run(tmp_path / "run")
    with closing(sqlite3.connect(run.database_file)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    with pytest.raises(RunError, match=f"run format {FORMAT_VERSION + 1}"):
        Run.open(run.folder)


def test_a_damaged_run_is_listed_and_named(tmp_path):
    whole, damaged = new_run(tmp_path / "whole"), new_run(tmp_path / "damaged")
    damaged.database_file.write_bytes(b"not a database" * 100)
    assert set(list_runs(tmp_path)) == {whole.folder, damaged.folder}
    with pytest.raises(RunError, match=r"run\.sqlite: file is not a database"):
        Run.open(damaged.folder)


def test_damaged_arrays_are_named(run_copy):
    for file in (run_copy.snapshot_file(1), run_copy.pairs_file(1)):
        file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(RunError, match=r"000001\.npz is missing or damaged"):
        read_snapshot(run_copy, 1)
    with pytest.raises(RunError, match=r"000001\.npy is missing or damaged"):
        read_pairs(run_copy, 1, "different")


def test_deleting_spares_the_users_own_files(run_copy):
    (run_copy.folder / "notes.txt").write_text("mine")
    run_copy.delete()
    assert [file.name for file in run_copy.folder.iterdir()] == ["notes.txt"]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    file = tmp_path / "file"
    file.write_text("old")
    with pytest.raises(OSError, match="full"), replacing(file) as draft:
        draft.write_text("half")
        raise OSError("the disk is full")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("file", "old")]


def test_thinning_keeps_an_even_spread_within_the_budget(tmp_path):
    run = new_run(tmp_path / "run")
    budget = run.database_file.stat().st_size + 10_500
    for refresh in range(1, 201):
        run.snapshot_file(refresh).write_bytes(bytes(1000))
        thin_snapshots(run, budget)
    kept = kept_snapshots(run)
    assert (len(kept), kept[0], kept[-1]) == (10, 1, 200)
    assert np.diff(kept).max() <= 2 * 200 / 9


def test_calibration_finds_the_true_log_odds():
    rng = np.random.default_rng(0)
    # Two normals of one variance have linear log odds, of slope (0.5 - 0.2) / 0.08**2.
    matching, different = count_costs(rng.normal(0.2, 0.08, 100_000)), count_costs(rng.normal(0.5, 0.08, 900_000))
    calibration = fit_calibration(matching, different)
    assert calibration.even_cost == pytest.approx(0.35, abs=0.005)
    assert calibration.slope == pytest.approx(46.9, rel=0.05)
    assert calibration.saturation(different) == pytest.approx(0.742, abs=0.02)


@pytest.mark.parametrize(("matching", "different"), [([0.1], [0.6]), ([0.0], [0.0]), ([], [0.5]), ([0.9], [0.1])])
def test_calibration_stays_finite(matching, different):
    calibration = fit_calibration(count_costs(np.array(matching)), count_costs(np.array(different)))
    assert np.isfinite(calibration.probability(CENTRES)).all()


def test_settings_survive_their_file(tmp_path):
    settings = Settings(data=str(tmp_path / "é \\ 'x'"), hardness=0.25, size="64x32", flips=True, view=r"_(\w)\.")
    write_settings(tmp_path / "settings.toml", settings)
    assert read_settings(tmp_path / "settings.toml") == settings


def test_a_config_gives_only_what_was_typed(tmp_path):
    file, typed = tmp_path / "settings.toml", Settings(data="demo", batch_size=32)
    write_settings(file, typed, replace(typed, lr=0.04, hardness=0.6))
    file.write_text(file.read_text() + "rotation = 5\n")  # added by hand, so under [automatic]
    assert read_settings(file) == replace(typed, lr=0.04, hardness=0.6, rotation=5)
    assert read_config(file, {"seed": 1}) == replace(typed, rotation=5, seed=1)


def test_a_config_without_data_is_not_the_demo(tmp_path):
    (file := tmp_path / "my.toml").write_text("epochs = 3")
    with pytest.raises(InputError, match="names no data"):
        read_config(file, {})
    assert read_config(file, {"data": "photos"}) == Settings(data="photos", epochs=3)


def test_a_typed_rate_is_not_handed_to_another_optimiser(tmp_path):
    (file := tmp_path / "my.toml").write_text('data = "demo"\nlr = 0.02\n[automatic]\nbackbone = "builtin"')
    with pytest.raises(InputError, match="another optimiser"):
        read_config(file, {"backbone": "resnet18"})
    assert read_config(file, {"backbone": "resnet18", "lr": 1e-3}).lr == 1e-3


def test_a_typed_config_is_read_from_its_own_folder(tmp_path):
    (tmp_path / "my.toml").write_bytes(
        b'\xef\xbb\xbfdata = "photos"\r\nbatch-size = 16\r\nsize = 64\r\nhardness = 1\r\n'
    )
    assert read_settings(tmp_path / "my.toml") == Settings(
        data=str(tmp_path / "photos"), batch_size=16, size="64", hardness=1
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 3", "no setting epoch"),
        ("epochs = 2.5", "epochs must be a whole number"),
        ("hardness = nan", "hardness must be from 0 to 1"),
        ('mode = "hard"', "mode must be one of lap, random"),
        ('size = "8x8"', "size must be PX or WxH"),
        ("epochs 3", "line 1"),
        (r'data = "C:\Users\me"', "backslash"),
        (r'data = "C:\temp\new"', "backslash"),
        ("[automatic]\nepoch = 3", "no setting epoch"),
    ],
)
def test_a_bad_config_names_the_file_and_the_cause(tmp_path, text, cause):
    (tmp_path / "my.toml").write_text(text)
    with pytest.raises(InputError, match=f"my.toml: .*{cause}"):
        read_settings(tmp_path / "my.toml")
