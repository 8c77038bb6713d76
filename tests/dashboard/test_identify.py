"""When Identify matches again, and how it words the command's warnings."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from miner.dashboard.queries.identify import Matches, Photo, match_photos
from miner.dashboard.views import identify
from miner.runs.history import read_images
from tests.dashboard.small_runs import view_of
from tests.sample_data import train


def test_a_warning_names_the_users_files_and_no_flag(tiny_data, tmp_path):
    run = train(tmp_path / "run", tiny_data, epochs=0, view="png")
    image = read_images(run).iloc[0]
    matches = match_photos(run, [Photo("my whale.jpg", Path(image.root, image.path).read_bytes() + b"changed")])
    (warning,) = matches.report["warnings"]
    assert "my whale.jpg" in warning
    assert "/" not in warning
    assert "--" not in warning


def test_a_new_model_is_taken_at_once_unless_the_run_is_training(run, monkeypatch):
    asked = []
    monkeypatch.setattr(identify, "match_photos", lambda *arguments: asked.append(arguments))
    session, view = identify.Session([Photo("a.png", b"")]), view_of(run)

    def jobs_after(**changes):
        session.matches(replace(view, status=replace(view.status, **changes)), "")
        return len(asked)

    assert [jobs_after(), jobs_after(), jobs_after(epochs_done=7, state="running")] == [1, 1, 1]
    assert [jobs_after(epochs_done=7), jobs_after(epochs_done=7, labels_version=1)] == [2, 3]


@pytest.mark.parametrize("separates", [True, False])
def test_a_threshold_is_shown_only_if_it_separates(run, separates):
    row = {"image": "a.png", "identity_1": "new_individual", "score_1": "0.8", "nearest_1": "", "problem": ""}
    threshold = {"value": 0.8, "separates": separates, "false_new_rate": 0.1, "false_match_rate": 0.2, "text": ""}
    report = {"threshold": threshold, "gallery_images": 80, "gallery_identities": 20, "checkpoint": "last"}
    matches = Matches(pd.DataFrame([row]), [b"thumbnail"], report)
    assert ("Threshold 0.80" in identify.match_rows(view_of(run), matches, slice(1))) == separates
    assert ("lost 10% of known ones" in identify.explanation(matches)[0]) == separates
    assert identify.summary(matches).startswith("0 of 1 photo matched" if separates else "This run cannot tell")
