"""When Identify matches again, and how it words the command's warnings."""

from dataclasses import replace
from pathlib import Path

from miner.dashboard.queries.identify import Photo, match_photos
from miner.dashboard.views import identify
from miner.runs.history import read_images
from tests.dashboard.small_runs import train, view_of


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
