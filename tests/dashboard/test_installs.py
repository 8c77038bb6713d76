"""The committed tree as users install it: in a new environment, outside the checkout, with no compiler or lapjv."""

import os
import shutil
import subprocess
import sys
import venv

import psutil
import pytest

from miner.dashboard.shell.navigation import PAGES
from miner.runs.run import Run
from tests.dashboard.browser import DRAWN, dashboard, stop_miner
from tests.dashboard.small_runs import ROOT
from tests.sample_data import SOAK, wait_for_status

pytestmark = pytest.mark.skipif(not SOAK, reason="set PAIR_MINER_SOAK=1")


@pytest.fixture(params=["wheel", "git"])
def installed(request, tmp_path):
    source = f"git+{ROOT.as_uri()}"
    if request.param == "wheel":
        subprocess.run([sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source], check=True)
        (source,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    programs = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    no_compiler = os.environ | {"CC": "false", "CXX": "false"}
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", source], env=no_compiler, check=True)
    assert subprocess.run([programs / "python", "-c", "import lapjv"], capture_output=True).returncode
    yield programs / "pair-miner"
    shutil.rmtree(tmp_path / "venv")  # gigabytes


def test_an_install_serves_every_page_privately_and_runs_the_demo(installed, browser, tmp_path):
    with dashboard(tmp_path / "runs", installed, cwd=tmp_path) as (address, server):
        listening = [each for each in psutil.Process(server.pid).net_connections() if each.status == "LISTEN"]
        assert [each.laddr.ip for each in listening] == ["127.0.0.1"]
        tab, asked = browser.new_page(), []
        tab.on("request", lambda sent: asked.append(sent.url))
        tab.goto(address)
        wait_for_status(tmp_path / "runs" / "demo", lambda status: status.epochs_done)
        stop_miner(Run.open(tmp_path / "runs" / "demo"))
        for _, title, _ in PAGES:
            tab.goto(f"{address}/{'' if title == 'Overview' else title.replace(' ', '_')}")
            tab.wait_for_function(DRAWN, timeout=60_000)
            assert tab.locator("h1").first.inner_text() == title
            assert not tab.locator(".stException, .pm-error").all_inner_texts()
        tab.close()
    assert all(url.startswith((address, "data:", "blob:")) for url in asked)
    classic = ["train", "demo", "--run", "classic", "--recipe", "classic", "--size", "16", "--epochs", "1"]
    subprocess.run([installed, *classic], cwd=tmp_path, check=True)
