"""A run of every format opens whole, shows, and resumes."""

import shutil

import pytest

from miner.cli import main
from miner.dashboard.shell.navigation import PAGES
from miner.runs.history import read_epochs, read_pairs
from miner.runs.run import FORMAT_VERSION, Run
from miner.runs.snapshots import read_snapshot
from miner.runs.status import read_status
from miner.runs.thumbnails import read_thumbnails
from miner.runs.verdicts import read_labelled_images
from tests.dashboard.small_runs import html_of, open_page
from tests.runs.format_fixture import FORMATS
from tests.sample_data import train_here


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
