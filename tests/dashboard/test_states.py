"""Every page in every state that a run can be in, without a browser."""

import shutil
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from miner.dashboard.shell import run_list
from miner.dashboard.shell.navigation import PAGES
from miner.dashboard.ui import url
from miner.errors import InputError
from miner.runs.launch import create_run
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.runs.snapshots import thin_snapshots
from miner.runs.status import read_status
from tests.dashboard.browser import stop_miner
from tests.dashboard.small_runs import ODD_NAMES, ROOT, html_of, open_page, own_loop, train
from tests.sample_data import wait_until

OVERVIEW, MATRIX, PAIRS, DRIFT, SOLVER = (script for script, _, _ in PAGES[:5])
NEW_RUN = "pages/80_New_run.py"


def every_page(**parameters):
    """Each page's HTML, none of which may be an error."""
    pages = {script: html_of(open_page(script, **parameters)) for script in (OVERVIEW, MATRIX, PAIRS, DRIFT, SOLVER)}
    assert not [html for html in pages.values() if "This cannot be shown" in html]
    return pages


def button(app, label):
    return next(button for button in app.button if button.label == label)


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
for page in {[script for script, _, _ in PAGES]}:
    assert not AppTest.from_file({str(ROOT / "app.py")!r}, default_timeout=60).switch_page(page).run().exception
sys.exit(", ".join({{"torch", "numba"}} & set(sys.modules)) or 0)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stderr


def test_the_first_visit_starts_one_demo_and_a_deleted_one_stays_deleted(own_runs):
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
    assert "No runs yet" in html_of(button(app, "Delete for good").click().run())
    assert "No runs yet" in html_of(open_page(OVERVIEW))
    assert not demo.folder.exists()


def test_a_failed_run_shows_its_cause_and_log_as_text(own_runs):
    run = create_run(own_runs / "failed", Settings())
    with pytest.raises(InputError), Session(run):
        raise ValueError("<b>No disk</b>")
    run.log_file.write_text("<i>last words</i>")
    for html in every_page().values():
        assert "&lt;b&gt;No disk" in html and "&lt;i&gt;last words" in html


def test_a_broken_run_does_not_hide_the_others(copied, own_runs):
    (own_runs / "broken").mkdir()
    (own_runs / "broken" / "run.sqlite").write_text("not a database, " * 100)
    app = open_page(OVERVIEW)
    assert app.selectbox[0].options == ["broken", "copy"] and "Finished." in html_of(app)
    assert "This run cannot be opened" in html_of(app.selectbox[0].select("broken").run())
    (own_runs / "broken" / "notes.txt").write_text("mine")
    assert button(app, "Delete for good").click().run().selectbox[0].options == ["copy"]
    assert [file.name for file in (own_runs / "broken").iterdir()] == ["notes.txt"]


def test_a_run_that_is_deleted_while_it_is_shown_says_so(copied):
    app = open_page(MATRIX, run="copy")
    shutil.rmtree(copied.folder)
    assert "This run is gone" in html_of(app.run()) and not app.exception


def test_a_run_of_a_newer_format_asks_for_an_upgrade(copied):
    with copied.transaction() as database:
        database.execute("PRAGMA user_version = 99")
    for html in every_page().values():
        assert "has run format 99" in html


@pytest.mark.parametrize("damage", ["emptied", "halved", "deleted"])
@pytest.mark.parametrize("files", ["epochs/*", "snapshots/*", "thumbnails.sqlite", "run.sqlite", "settings.toml"])
def test_no_damaged_file_shows_as_a_fault_of_the_page(copied, files, damage):
    for file in list(copied.folder.glob(files)):
        kept = file.read_bytes()[: file.stat().st_size // 2 if damage == "halved" else 0]
        file.unlink() if damage == "deleted" else file.write_bytes(kept)
    for script, _, _ in PAGES[:8]:
        assert "terminal has the details" not in html_of(open_page(script, run="copy", pair="0-5"))


def test_a_damaged_snapshot_is_named(copied):
    copied.snapshot_file(2).write_bytes(b"damaged")
    assert "000002.npz is missing or damaged" in html_of(open_page(MATRIX))
    assert "pm-card" in html_of(open_page(PAIRS)) and "Events" in html_of(open_page(OVERVIEW))


def test_a_thinned_snapshot_is_explained_and_its_pairs_stay(own_runs):
    assert thin_snapshots(own_loop(own_runs / "thin", refresh_every=1), 0) == 1
    pages = every_page(epoch="2", pair="0-5")
    assert "thinned away" in pages[MATRIX] and "nearest one kept is at epoch 1" in pages[MATRIX]
    assert "pm-card" in pages[PAIRS] and "Ranks are left out" in pages[PAIRS]


def test_a_loop_that_never_refreshed_has_pairs_and_no_costs(own_runs):
    own_loop(own_runs / "random", refresh=False)
    pages = every_page(pair="0-5")
    assert "No costs yet" in pages[MATRIX] and "No distributions yet" in pages[DRIFT]
    assert "item " in pages[PAIRS] and ">nan" not in pages[PAIRS]
    assert "only that loop can continue it" in pages[OVERVIEW]


def test_learned_costs_show_what_is_known(own_runs):
    own_loop(own_runs / "learned", cost=lambda a, b: 1 / (1 + 2.0 ** (a @ b.T)))
    pages = every_page(pair="0-5", window="0-0-8", list="matrix")
    assert "Costs are learned" in pages[MATRIX] and "rank 1" in pages[PAIRS]


def test_an_epoch_that_still_trains_has_its_pairs(copied):
    with copied.transaction() as database:
        database.execute("DELETE FROM epochs WHERE epoch > 1")
        database.execute("UPDATE epochs SET finished_at = NULL, train_seconds = NULL, scalars = NULL")
    pages = every_page()
    assert "pm-card" in pages[OVERVIEW] and "Staleness appears once" in pages[DRIFT]


def test_a_run_of_no_epochs_shows_its_matrix(own_runs, labels):
    train(own_runs / "untrained", labels, epochs=0)
    pages = every_page(list="matrix", identity="id05")
    assert "Hardest cell in view" in pages[MATRIX] and "not chosen" in pages[PAIRS] and "No solve yet" in pages[SOLVER]


def test_an_image_without_a_thumbnail_comes_from_its_file(copied):
    copied.thumbnails_file.unlink()
    assert "data:image/png" in html_of(open_page(PAIRS))


@pytest.mark.parametrize("value", ["-3", "999999-999999", "1-2-99999", "<b>"])
def test_a_mangled_link_still_shows_the_page(copied, value):
    parameters = dict.fromkeys(("epoch", "pair", "cell", "window", "page", "cost", "order", "list"), value)
    assert "Hardest" in html_of(app := open_page(MATRIX, **parameters)) and "No such pair" in html_of(app)
    assert "cannot be shown" not in html_of(open_page(PAIRS, **parameters))


def test_no_name_reaches_a_page_as_markup(copied):
    for html in every_page(identity=ODD_NAMES[0], window="0-0-16", order="identity").values():
        assert "&lt;img src=x" in html and "<img src=x" not in html


def test_new_run_names_what_is_wrong(copied, labels):
    app = open_page(NEW_RUN)
    assert "There is no file or folder" in html_of(app.text_input("data").input("nowhere").run())
    assert button(app, "Start training").disabled
    app.text_input("data").input(str(labels)).run()
    for name, cause in (("../outside", "is its folder"), ("copy", "never overwritten")):
        app.text_input("name").input(name)
        assert cause in html_of(button(app, "Start training").click().run())
    assert "hardness must be from 0 to 1" in html_of(app.number_input("setting-hardness").set_value(2.0).run())


def test_train_more_continues_a_finished_run(copied):
    app = open_page(OVERVIEW)
    app.number_input("more-epochs").set_value(1)
    try:
        assert "Starting" in html_of(button(app, "Train more").click().run())
        wait_until(lambda: not read_status(copied).active)
    finally:
        stop_miner(copied)
    assert read_status(copied).epochs_done == 7


@pytest.mark.parametrize(("reported", "sent"), [({"dial": 0.6}, []), ({}, []), ({"dial": 0.3}, [0.3])])
def test_a_widget_that_reports_its_old_value_sends_nothing(reported, sent, monkeypatch):
    monkeypatch.setattr("streamlit.session_state", reported)
    values = []
    url.on_new_value("dial", 0.6, values.append)()
    assert values == sent
