"""A run of every format opens whole, shows, and resumes."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from miner.cli import main
from miner.dashboard.shell.navigation import PAGES
from miner.errors import InputError
from miner.runs.history import read_epochs, read_pairs
from miner.runs.migrations import FORMAT_VERSION, format_of
from miner.runs.run import Run
from miner.runs.settings import read_config, read_settings
from miner.runs.snapshots import read_snapshot
from miner.runs.status import read_status
from miner.runs.thumbnails import read_thumbnails
from miner.runs.verdicts import read_labelled_images
from tests.dashboard.small_runs import html_of, open_page
from tests.runs.format_fixture import FORMATS
from tests.sample_data import swap, train_here


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_stored_run_opens_and_resumes(version, tmp_path, monkeypatch):
    shutil.unpack_archive(FORMATS / f"{version}.zip", tmp_path)
    run = Run.open(tmp_path / "run")
    assert (read_status(run).state, read_status(run).epochs_done) == ("finished", 3)
    assert (read_labelled_images(run)["role"] == "excluded").sum() == 1
    assert len(read_thumbnails(run, range(18))) == len(read_snapshot(run, 1).embeddings) == 18
    before = read_pairs(run, 1, "different")
    assert len(before) == 12

    monkeypatch.setenv("PAIR_MINER_RUNS", str(tmp_path))
    for script, _, _ in PAGES:
        assert "pm-error" not in html_of(open_page(script, run="run"))

    train_here(run, epochs=4)
    assert read_epochs(run)["finished_at"].notna().tolist() == [True] * 4
    assert read_pairs(run, 1, "different").equals(before)
    assert main(["identify", str(run.folder), str(tmp_path / "images"), "-o", str(tmp_path / "matches.csv")]) == 0


def columns_of(run):
    tables = [name for (name,) in run.query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    return {table: {tuple(column)[1:] for column in run.query(f"PRAGMA table_info({table})")} for table in tables}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_migrated_run_has_the_columns_of_a_new_one(version, tmp_path):
    shutil.unpack_archive(FORMATS / f"{version}.zip", tmp_path)
    run = Run.open(tmp_path / "run")
    with closing(sqlite3.connect(run.database_file)) as database:
        assert format_of(database) == FORMAT_VERSION
    assert columns_of(run) == columns_of(Run.create(tmp_path / "new", mode="lap", hardness=1))


def test_format_1_keeps_its_fork_its_commands_and_its_typed_settings(tmp_path):
    shutil.unpack_archive(FORMATS / "1.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / "run" / "run.sqlite")) as database, database:
        database.execute("UPDATE events SET text = 'Forked from a, b, after its epoch 2.', epoch = 2 WHERE id = 1")
        database.execute("INSERT INTO commands VALUES (1, 'hardness', 0.6, 1, 1)")
    run = Run.open(tmp_path / "run")
    status, again = read_status(run), read_config(run.settings_file, {})
    assert (status.forked_from, status.forked_after_epoch) == ("a, b", 2)
    assert (status.hardness_set_by, status.mode_set_by) == ("command", "loop")
    assert (again.lr, again.hardness, again.batch_size, read_settings(run.settings_file).lr) == (None, None, 32, 0.04)


def test_swapped_photos_are_noticed_in_format_1(tmp_path):
    shutil.unpack_archive(FORMATS / "1.zip", tmp_path)
    swap(tmp_path / "images" / "id00", tmp_path / "images" / "id01")
    with pytest.raises(InputError, match="6 images replaced by other files"):
        train_here(Run.open(tmp_path / "run"), epochs=4)


@pytest.mark.slow
def test_a_format_1_run_of_the_demo_resumes(tmp_path):
    """It was stopped before its first epoch, and keeps a few of its thumbnails, which pin the drawing."""
    shutil.unpack_archive(FORMATS / "1-demo.zip", tmp_path)
    run = Run.open(tmp_path / "run")
    assert len(read_thumbnails(run, range(2000))) == 6
    assert read_status(train_here(run)).epochs_done == 1
