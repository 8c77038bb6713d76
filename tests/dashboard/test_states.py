"""Every page in every state that a run can be in, without a browser."""

import shutil
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

import miner
from miner.dashboard.queries.selection import read_selection
from miner.dashboard.shell import run_list
from miner.dashboard.shell.actions import Outcomes
from miner.dashboard.shell.navigation import PAGES
from miner.errors import InputError
from miner.runs.history import read_images
from miner.runs.launch import create_run
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.runs.snapshots import thin_snapshots
from miner.runs.status import read_status, update_status
from tests.dashboard.browser import stop_miner
from tests.dashboard.small_runs import ODD_NAMES, ROOT, html_of, open_every_page, open_page, own_loop
from tests.sample_data import run_python, train

OVERVIEW, MATRIX, PAIRS = "app.py", "pages/10_Cost_matrix.py", "pages/20_Hardest_pairs.py"
DRIFT, SOLVER = "pages/30_Drift.py", "pages/40_Solver.py"
NEW_RUN, HOW_IT_WORKS = "pages/80_New_run.py", "pages/90_How_it_works.py"


def every_page(**parameters):
    """Each page's HTML, none of which may be an error."""
    pages = open_every_page(**parameters)
    assert not [html for html in pages.values() if "This cannot be shown" in html]
    return pages


def every_run_page(**parameters):
    return [html for script, html in every_page(**parameters).items() if script not in (NEW_RUN, HOW_IT_WORKS)]


def button(app, label):
    return next(button for button in app.button if button.label == label)


def delete(app):
    button(app, "Delete run").click().run()
    return button(app, "Delete for good").click().run()


@pytest.fixture
def copied(run, own_runs):
    return Run.open(shutil.copytree(run.folder, own_runs / "copy"))


def test_every_page_file_is_in_the_navigation():
    assert [script for script, _, _ in PAGES[1:]] == sorted(f"pages/{file.name}" for file in ROOT.glob("pages/*.py"))


def test_the_server_is_private():
    config = tomllib.loads((ROOT / ".streamlit" / "config.toml").read_text())
    assert config["server"]["address"] == "127.0.0.1"
    assert config["server"]["allowedHosts"] == ["localhost", "127.0.0.1"]
    assert config["browser"]["gatherUsageStats"] is False


def test_no_page_loads_torch_or_numba(copied):
    script = f"""
import sys
from streamlit.testing.v1 import AppTest
app = AppTest.from_file({str(ROOT / "app.py")!r}, default_timeout=60)
for page in {[script for script, _, _ in PAGES]}:
    assert not app.switch_page(page).run().exception
sys.exit(", ".join({{"torch", "numba"}} & set(sys.modules)) or 0)
"""
    run_python(script, cwd=ROOT)


def test_the_first_visit_starts_one_demo_and_a_deleted_one_stays_deleted(own_runs, monkeypatch):
    monkeypatch.setattr("miner.runs.launch.NICENESS", 0)  # or the miner would wait for all the other tests
    with ThreadPoolExecutor() as tabs:
        started = list(tabs.map(lambda _: run_list.start_first_demo(), range(2)))
    demo = Run.open(own_runs / "demo")
    try:
        assert sorted(started) == [False, True]
        assert read_status(demo).epochs_planned == run_list.DEMO_EPOCHS
        html = html_of(open_page(OVERVIEW))
        assert "Getting ready" in html and "Synthetic data" in html
        with pytest.raises(InputError, match="not deleted"):
            run_list.delete_run(demo, read_status(demo))
    finally:
        stop_miner(demo)
    app = open_page(OVERVIEW)
    assert "No runs yet" in html_of(delete(app))
    assert "No runs yet" in html_of(open_page(OVERVIEW))
    assert not demo.folder.exists()


def test_a_failed_run_shows_its_cause_and_log_as_text(own_runs):
    run = create_run(own_runs / "failed", Settings())
    with pytest.raises(InputError), Session(run):
        raise InputError("<b>No disk</b>")
    run.log_file.write_text("<i>last words</i>")
    for html in every_run_page():
        assert "&lt;b&gt;No disk" in html and "&lt;i&gt;last words" in html


def test_a_broken_run_does_not_hide_the_others(copied, own_runs):
    (own_runs / "broken").mkdir()
    (own_runs / "broken" / "run.sqlite").write_text("not a database, " * 100)
    app = open_page(OVERVIEW)
    assert read_selection("").states == {"broken": "unreadable", "copy": "finished"}
    assert "Finished, with 6 epochs done" in html_of(app)
    app = open_page(OVERVIEW, run="broken")
    assert "This run cannot be opened" in html_of(app)
    (own_runs / "broken" / "notes.txt").write_text("mine")
    assert delete(app).query_params["run"] in ("copy", ["copy"])
    assert [file.name for file in (own_runs / "broken").iterdir()] == ["notes.txt"]


def test_a_run_that_is_deleted_while_it_is_shown_says_so(copied):
    app = open_page(MATRIX, run="copy")
    shutil.rmtree(copied.folder)
    assert "This run is gone" in html_of(app.run()) and not app.exception


def test_a_run_of_a_newer_format_asks_for_an_upgrade(copied):
    with copied.transaction() as database:
        database.execute("PRAGMA user_version = 99")
    for html in every_run_page():
        assert "has run format 99" in html


@pytest.mark.parametrize("files", ["epochs/*", "snapshots/*", "run.sqlite", "[ts]*.*"])  # last: thumbnails, settings
@pytest.mark.parametrize(
    "damage", ["halved", *(pytest.param(it, marks=pytest.mark.slow) for it in ("emptied", "deleted"))]
)
def test_no_damaged_file_shows_as_a_fault_of_the_page(copied, files, damage):
    for file in list(copied.folder.glob(files)):
        kept = file.read_bytes()[: file.stat().st_size // 2 if damage == "halved" else 0]
        file.unlink() if damage == "deleted" else file.write_bytes(kept)
    assert not [html for html in open_every_page(run="copy", pair="0-5").values() if "This is a bug" in html]


def test_a_damaged_snapshot_is_named(copied):
    copied.snapshot_file(2).write_bytes(b"damaged")
    assert "000002.npz is missing or damaged" in html_of(open_page(MATRIX))
    assert "pm-card" in html_of(open_page(PAIRS)) and "Events" in html_of(open_page(OVERVIEW))


def test_a_thinned_snapshot_is_explained_and_its_pairs_stay(own_runs):
    assert thin_snapshots(own_loop(own_runs / "thin", refresh_every=1), 0) == 1
    pages = every_page(epoch="2", pair="0-5")
    assert "no longer kept" in pages[MATRIX] and "nearest one kept is at epoch 1" in pages[MATRIX]
    assert "pm-card" in pages[PAIRS] and "Ranks are left out" in pages[PAIRS]


def test_a_loop_that_never_refreshed_has_pairs_and_no_costs(own_runs):
    own_loop(own_runs / "random", refresh=False)
    pages = every_page(pair="0-5")
    assert "No costs yet" in pages[MATRIX] and "No distributions yet" in pages[DRIFT]
    assert "item " in pages[PAIRS] and ">nan" not in pages[PAIRS]
    assert "only that loop can continue it" in pages[OVERVIEW]


@pytest.mark.parametrize("is_probability", [True, False])
def test_a_cost_function_shows_what_is_known_and_only_a_probability_saturates(own_runs, is_probability):
    def cost(a, b):
        return 1 / (1 + 2.0 ** (a @ b.T)) if is_probability else -100 * a @ b.T

    own_loop(own_runs / "function", cost=cost, cost_is_probability=is_probability)
    pages = every_page(pair="0-5", window="0-0-8", list="matrix")
    assert "only nearest impostors" in pages[MATRIX] and "2nd closest" in pages[PAIRS]
    assert ("easy to teach" in pages[DRIFT]) == is_probability


def test_a_run_of_ready_costs_has_no_embeddings_and_shows_all_the_same(own_runs):
    pair_miner = miner.PairMiner(np.arange(24) // 2)
    with miner.watch(own_runs / "ready", pair_miner) as monitor:
        monitor.refresh(costs=np.random.default_rng(0).uniform(-5000, 5000, (24, 24)))
        monitor.next_epoch()
        monitor.end_epoch()
    assert "costs -4," in every_page(pair="0-5")[PAIRS]


def test_an_audit_claims_no_training(own_runs):
    embeddings = np.random.default_rng(0).normal(size=(24, 8))
    miner.audit(embeddings, np.arange(24) // 2, run=own_runs / "audit")
    pages = every_page()
    assert "Mining has taken" not in pages[SOLVER] and "trained nothing" in pages[SOLVER]
    assert "used in" not in pages[PAIRS] and "Epoch time" not in pages[OVERVIEW]


def test_epochs_that_fell_back_to_random_pairs_are_not_called_mined(own_runs):
    own_loop(own_runs / "late", time_budget=1e-9)
    pages = every_page()
    assert "<dd>Random</dd>" in pages[OVERVIEW] and "passed its time budget" in pages[OVERVIEW]
    assert "random pairs of two" in pages[PAIRS] and "no assignment was solved" in pages[SOLVER]


@pytest.mark.parametrize("state", ["starting", "running", "paused", "stopping", "stopped"])
def test_each_state_has_its_controls_on_every_page(copied, state):
    update_status(copied, state=state, alive_until=time.time() + 600)
    assert all(f"<strong>{state.capitalize()}" in html for html in every_page().values())
    offered = {button.label for button in open_page(SOLVER).sidebar.button} & {"Pause", "Resume", "Stop"}
    expected = {"paused": {"Resume", "Stop"}, "stopping": set(), "stopped": {"Resume"}}.get(state, {"Pause", "Stop"})
    assert offered == expected


def test_overview_and_drift_say_whether_mining_helps(copied):
    for script in (OVERVIEW, DRIFT):
        assert "This is of epoch 4, the refresh nearest to half way" in html_of(open_page(script))


def test_a_refused_resume_says_why_with_the_names_of_fields(copied):
    update_status(copied, error="The data is gone: give --val-fraction 0.")
    assert "could not be continued" in (html := html_of(open_page(DRIFT))) and "“Share held out” 0" in html


@pytest.mark.parametrize(("error", "is_bug"), [(InputError("Mine"), False), (ValueError("Not broadcast"), True)])
def test_only_bad_input_is_shown_as_the_users_problem(copied, monkeypatch, caplog, error, is_bug):
    app = open_page(SOLVER)
    monkeypatch.setattr("miner.dashboard.views.solver.summary", Mock(side_effect=error))
    html = html_of(app.run())
    assert bool(app.exception) == ("This is a bug" in html) == ("Traceback" in caplog.text) == is_bug
    assert (str(error) in html) != is_bug
    caplog.clear()


def test_the_identity_filter_knows_who_is_held_out(own_runs, labels):
    images = read_images(train(own_runs / "held out", labels, epochs=1, val_fraction=0.2))
    held_out = images.query("role == 'val' and identity.str.startswith('id')")["identity"].iloc[0]
    assert " is held out for validation." in html_of(open_page(PAIRS, name=held_out))
    assert "No such identity" in html_of(open_page(PAIRS, name="nobody"))


def test_an_epoch_that_still_trains_has_its_pairs(copied):
    with copied.transaction() as database:
        database.execute("DELETE FROM epochs WHERE epoch > 1")
        database.execute("UPDATE epochs SET finished_at = NULL, train_seconds = NULL, scalars = NULL")
    pages = every_page()
    assert "pm-card" in pages[OVERVIEW] and "Staleness appears once" in pages[DRIFT]
    assert "of 1, not finished" in pages[PAIRS] and "that epoch did not finish" in pages[OVERVIEW]


def test_a_run_of_no_epochs_shows_its_matrix(own_runs, labels):
    train(own_runs / "untrained", labels, epochs=0)
    pages = every_page(list="matrix", identity="id05")
    assert "Hardest cell in view" in pages[MATRIX] and "never used" in pages[PAIRS] and "No solve yet" in pages[SOLVER]


def test_an_image_without_a_thumbnail_comes_from_its_file(copied):
    copied.thumbnails_file.unlink()
    assert "data:image/png" in html_of(open_page(PAIRS))


@pytest.mark.parametrize("value", ["-3", "999999-999999", "1-2-99999", "<b>"])
def test_a_mangled_link_still_shows_the_page(copied, value):
    parameters = dict.fromkeys(("epoch", "pair", "cell", "window", "page", "min_cost", "order", "list"), value)
    assert "Hardest" in html_of(app := open_page(MATRIX, **parameters)) and "No such pair" in html_of(app)
    assert "cannot be shown" not in html_of(open_page(PAIRS, **parameters))


def test_no_name_reaches_a_page_as_markup(copied):
    for html in every_run_page(identity=ODD_NAMES[0], window="0-0-16", order="identity"):
        assert "&lt;img src=x" in html and "<img src=x" not in html


@pytest.mark.parametrize("epochs", [0, -1, 10**6])
def test_train_more_refuses_a_number_out_of_range(copied, epochs):
    app = open_page(OVERVIEW)
    app.number_input("further-epochs").set_value(epochs)
    assert "must be from 1 to 10,000" in html_of(button(app, "Train more").click().run())
    assert read_status(copied).state == "finished"
    assert "must be from" not in html_of(button(app, "Dismiss").click().run())


def test_presses_of_one_drawing_of_a_button_act_once():
    tab, action = Outcomes(), Mock()
    for drawn_after in (0, 0, 0, 1):
        tab.press("start", drawn_after, action)
    assert action.call_count == 2
