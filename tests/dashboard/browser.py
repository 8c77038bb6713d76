"""The real server and a real browser, for the tests and for the page benchmark."""

import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from miner.runs.commands import send
from miner.runs.run import RunError
from miner.runs.status import read_status
from tests.sample_data import command, wait_until

# The script has ended, and every component has drawn what it was sent.
DRAWN = """() => document.querySelector("[data-test-script-state=notRunning] .pm-header")
    && [...document.querySelectorAll("[data-testid=stBidiComponentRegular]")]
        .every((it) => it.childElementCount > 1 || it.closest("[class*=st-key-unseen-]"))
    && !document.querySelector(".pm-plot[aria-busy=true], [data-testid=stSkeleton]")"""


def launch_chromium(playwright, *flags):
    """The system's Chromium or Chrome, or else Playwright's own. None if there is neither."""
    names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
    found = next(filter(None, map(shutil.which, names)), None)
    return found and playwright.chromium.launch(executable_path=found, args=flags)


@contextmanager
def dashboard(runs: Path, *program: str | Path, cwd: Path | None = None):
    """Serve a runs folder, and yield the address and the process. `program` stands for `pair-miner`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    server = subprocess.Popen(
        [*(program or command()), "dashboard", "--runs", runs, "--port", str(port)],
        cwd=cwd,
        env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true", "PYTHONUNBUFFERED": "1"},
        stdout=sys.__stderr__,  # where Streamlit prints a traceback
    )

    def answers():
        assert server.poll() is None, "the dashboard ended"
        try:
            return build_opener(ProxyHandler({})).open(f"{address}/_stcore/health").status == 200
        except OSError:
            return False

    try:
        wait_until(answers)
        yield address, server
    finally:
        server.kill()
        server.wait()


def control(place, name):
    """The button or link with this label, whatever icon comes before it."""
    label = re.compile(f"(^| ){re.escape(name)}$")
    return place.get_by_role("button", name=label).or_(place.get_by_role("link", name=label)).first


def field(tab, label):
    return tab.get_by_label(label, exact=True).and_(tab.locator("input:visible"))


def press(place, name):
    control(place, name).click()


def stop_miner(run):
    if read_status(run).active:
        try:
            send(run, "stop")
        except RunError:
            assert not read_status(run).active  # it finished first
    wait_until(lambda: not read_status(run).active)
