import logging
import os
import sys
from contextlib import closing

import pandas as pd
import pytest

from miner.runs.commands import send
from miner.runs.run import Run
from tests.dashboard.browser import dashboard, launch_chromium
from tests.dashboard.small_runs import ODD_NAMES
from tests.dashboard.tabs import PATIENCE_MILLISECONDS, VIEWPORT, Tabs
from tests.forking import Forked
from tests.sample_data import train, wait_for_status, write_folder

NO_GPU = "--disable-gpu", "--disable-software-rasterizer"  # imitating one is slower than doing without


@pytest.fixture(autouse=True)
def no_bug_is_logged(caplog):
    """A page catches a bug in order to show it, so the log is where a test finds it."""
    yield
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert not [record.exc_info for record in errors if record.name.startswith("miner.dashboard")]


@pytest.fixture(scope="session")
def labels(tmp_path_factory):
    """A label file for 20 identities of 4 images, some with odd names."""
    folder = write_folder(tmp_path_factory.mktemp("data") / "images", 20, 4)
    (folder / "id00" / "0.png").rename(folder / "id00" / "[x](y) &lt; `z`.png")
    files = sorted(folder.glob("*/*.png"))
    renamed = dict(zip(["id00", "id01", "id02", "id03"], ODD_NAMES, strict=True))
    rows = [(file.relative_to(folder).as_posix(), renamed.get(file.parent.name, file.parent.name)) for file in files]
    pd.DataFrame(rows, columns=["Image", "Id"]).to_csv(folder.parent / "labels.csv", index=False)
    return folder.parent / "labels.csv"


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="session")
def run(runs, labels):
    """Finished after 6 epochs, with refreshes before epochs 1 and 4, and every identity in training."""
    return train(runs / "__small__", labels, epochs=6, refresh_every=3, hardness=1)


@pytest.fixture(scope="session")
def paused_miner(runs, labels, tmp_path_factory):
    flags = "--size", 16, "--epochs", 100_000, "--refresh-every", 5, "--device", "cpu", "--hardness", 0.5
    log, folder = tmp_path_factory.mktemp("live") / "log", runs / "live"
    with closing(Forked(log, "tests.dashboard.paced_miner", "train", labels, "--run", folder, *flags)):
        wait_for_status(folder, lambda status: status.epochs_done >= 3)
        send(run := Run.open(folder), "pause")
        yield run


@pytest.fixture
def live(paused_miner):
    """A real miner with very short epochs. Between tests it is paused, to free the cores."""
    send(paused_miner, "unpause")
    yield paused_miner
    send(paused_miner, "pause")


@pytest.fixture
def own_runs(tmp_path, monkeypatch):
    """An empty runs folder for pages that run in this process."""
    monkeypatch.setenv("PAIR_MINER_RUNS", str(tmp_path / "runs"))
    return tmp_path / "runs"


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        if not (chromium := launch_chromium(playwright, *NO_GPU)):
            missing = "There is no browser: install Chromium, or run `playwright install chromium`."
            pytest.fail(missing) if os.environ.get("CI") else pytest.skip(missing)
        yield chromium.new_context(viewport=VIEWPORT, permissions=["clipboard-read", "clipboard-write"])
        chromium.close()


@pytest.fixture(scope="session")
def tabs(browser, runs, run):
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with dashboard(runs, sys.executable, "-m", "tests.dashboard.hooked_server") as (address, _):
        yield Tabs(browser, address)


@pytest.fixture
def visit(tabs):
    yield tabs.visit
    assert not tabs.end_test()
