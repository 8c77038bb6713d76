"""The map page and “Why these two?”, which both wait for a child process."""

import json
import os
import shutil
from base64 import b64decode

import numpy as np
import pytest

import miner
from miner.dashboard.queries import explanations
from miner.dashboard.queries.background import Worker
from miner.dashboard.queries.map import WORKER, finished_map, inside
from miner.maps.stored import read_layout
from miner.runs.history import read_pairs
from miner.runs.run import Run
from miner.runs.snapshots import map_file, thin_snapshots
from tests.dashboard.scored_runs import scored_loop
from tests.dashboard.small_runs import html_of, open_page, own_loop, view_of
from tests.sample_data import wait_until

MAP = "pages/42_Map.py"


def settled(app, worker=WORKER):
    """Draw the page again whenever its job ends, as the browser would."""
    while "pm-running" in html_of(app):
        wait_until(lambda: worker.running is None)
        assert not app.run().exception
    return app


def drawing(**parameters):
    """What the canvas is sent."""
    app = settled(open_page(MAP, **parameters))
    sent = next(json.loads(block.proto.json) for block in app.get("bidi_component") if "groupOf" in block.proto.json)
    kinds = {"positions": "<f4", "groupOf": "u1", "lines": "<i4", "selected": "u1"}
    return sent | {name: np.frombuffer(b64decode(sent[name] or ""), kind) for name, kind in kinds.items()}


def test_a_map_is_made_on_request_with_progress_and_kept(own_runs):
    run = own_loop(own_runs / "loop", items=240)
    assert not list(run.snapshots_folder.glob("*.map"))
    assert 'role="progressbar" aria-label="The map"' in html_of(app := open_page(MAP))
    assert "After epoch 2, the nearest dot has the same identity for" in html_of(settled(app))
    assert np.array_equal(read_layout(run, 2).positions.ravel(), drawing()["positions"])
    assert "This is the nearest map" in html_of(open_page(MAP, epoch="1"))

    pairs = {frozenset(pair) for pair in read_pairs(run, 3, "different")[["a", "b"]].to_numpy()}
    assert set(map(frozenset, drawing(lines="all")["lines"].reshape(-1, 2))) == pairs
    assert [len(drawing(lines=which)["lines"]) for which in ("hardest", "none")] == [200, 0]


def test_colours_follow_the_model_that_the_map_shows(own_runs):
    scored_loop(own_runs / "scored")

    def names(**parameters):
        sent = drawing(**parameters)
        return [sent["groups"][group]["name"] for group in sent["groupOf"]]

    assert names(colour="mistake", epoch="1") == 4 * ["Missed"] + 3 * ["Right"] + 8 * ["Not scored"]
    assert names(colour="mistake") == 7 * ["Right"] + 8 * ["Not scored"]
    assert names(colour="split") == 7 * ["Validation"] + 8 * ["Training"]
    assert set(names(colour="view")) == {"No view given"}
    groups = drawing()["groupOf"]
    assert groups[0] == groups[1] and len(set(groups)) == 7


def test_a_lasso_keeps_its_images_on_every_map(own_runs):
    run = own_loop(own_runs / "loop")
    left = drawing()["positions"][::2] < 0
    lasso = "2_-9_-9_0_-9_0_9_-9_9"
    assert 0 < left.sum() < 24
    assert all(np.array_equal(drawing(lasso=lasso, epoch=epoch)["selected"], left) for epoch in "13")
    assert f"{left.sum()} images of" in html_of(open_page(MAP, lasso=lasso))
    assert np.flatnonzero(drawing(name="3")["selected"]).tolist() == [6, 7]
    for mangled in ("x", "2_1", "9_0_0_1_1_0_1", "2_nan_0_1_1_0_1"):
        assert "Nothing selected" in html_of(open_page(MAP, run=run.name, lasso=mangled))


def test_a_lasso_may_be_concave():
    horseshoe = np.array([[0, 0], [3, 0], [3, 3], [2, 3], [2, 1], [1, 1], [1, 3], [0, 3]])
    points = np.array([[0.5, 2], [1.5, 2], [2.5, 2], [1.5, 0.5], [4, 2], [np.nan, np.nan]])
    assert inside(points, horseshoe).tolist() == [True, False, True, True, False, False]


def test_a_run_that_cannot_be_written_to_still_has_a_map(own_runs):
    run = own_loop(own_runs / "loop")
    map_file(run, 2).symlink_to(own_runs / "no folder" / "map")  # unlike permissions, this stops root too
    assert len(drawing()["positions"]) == 48 and read_layout(run, 2) is None


def test_a_map_goes_with_its_snapshot(own_runs):
    run = own_loop(own_runs / "loop", refresh_every=1)
    drawing(epoch="2"), drawing()
    os.utime(run.snapshot_file(3), (0, 0))  # as when a resume writes it again
    assert finished_map(view_of(run), 3) is None
    thin_snapshots(run, 0)
    assert not map_file(run, 2).exists() and "no longer kept" in html_of(open_page(MAP, epoch="2"))


def test_an_audit_has_a_map_and_a_run_of_costs_alone_says_why_not(own_runs):
    miner.audit(np.random.default_rng(0).normal(size=(24, 8)), np.arange(24) // 2, run=own_runs / "audit")
    assert "In these embeddings" in html_of(settled(open_page(MAP, run="audit")))
    assert "has no model" in html_of(open_page(MAP, run="audit", pair="0-5"))
    with miner.watch(own_runs / "ready", miner.PairMiner(np.arange(24) // 2)) as monitor:
        monitor.refresh(costs=np.random.default_rng(0).random((24, 24)))
    assert "was given costs alone" in html_of(open_page(MAP, run="ready"))


def test_a_worker_does_one_job_at_a_time_and_outlives_its_child():
    worker = Worker(remembered=2)

    def done(key, work):
        job = worker.request(key, work)
        assert job.finished.wait(60)
        return job

    dying = worker.request("dies", lambda child, job: child.call(os._exit, 1))
    assert worker.request("other", None) is None and worker.request("dies", None) is dying
    assert "killed or crashed" in str(done("dies", None).error)
    worker.forget_failures()
    pids = [done(key, lambda child, job: child.call(os.getpid)).result for key in ("dies", "second", "third")]
    assert len(set(pids)) == 1 and pids[0] != os.getpid()
    assert [worker.result(key) for key in ("dies", "third")] == [None, pids[0]]
    worker.close()


@pytest.mark.parametrize("has_model", [True, False])
def test_heat_maps_are_made_only_after_a_press(run, own_runs, has_model):
    copy = Run.open(shutil.copytree(run.folder, own_runs / "copy"))
    if not has_model:
        shutil.rmtree(copy.checkpoints_folder)
    app = open_page("pages/40_Solver.py", pair="0-5")
    assert "Why these two?" in html_of(app) and explanations.WORKER.running is None and "pm-why" not in html_of(app)
    next(button for button in app.button if button.label == "Show what the model looks at").click().run()
    html = html_of(settled(app, explanations.WORKER))
    assert ("input, 16 by 16 pixels" in html) == has_model == ("could not be made" not in html)
