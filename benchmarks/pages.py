"""The speed of the pages in a real browser. It needs Linux.

    python -m benchmarks.pages WORK [--images N...] [--only first warm waits idle]

first: each page as the first that a new server shows to a browser with an empty cache.
warm:  each page again, and clicks, while a real miner trains the demo on the same cores.
waits: what a page works out on request. It uses the run that `benchmarks.commands` trains in the same WORK.
idle:  the CPU that an open tab takes.
"""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from benchmarks.timing import Table, image_folder, in_gigabytes, in_seconds, parse_arguments, trained_run
from benchmarks.written_runs import write_control, write_run
from miner.dashboard.shell.navigation import PAGES as SCRIPTS
from miner.maps.stored import make_layout
from miner.outputs import creating_folder
from miner.processes import Child
from miner.runs.launch import start_detached
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.runs.status import read_status, update_status
from tests.dashboard.browser import DRAWN, control, dashboard, launch_chromium, stop_miner
from tests.sample_data import wait_until

PAGES = tuple(label for _, label, _ in SCRIPTS)
# Each click: its page, and what to press.
CLICKS = {
    "Next page of pairs": ("Hardest pairs", "text=Next →"),
    "Earlier epoch's pairs": ("Hardest pairs", "text=← Earlier"),
    "Open a pair": ("Hardest pairs", ".pm-card > a"),
    "Select a cell": ("Cost matrix", ".nsewdrag"),
    "Zoom in": ("Cost matrix", "nav >> text=Zoom in"),
    "Earlier epoch's matrix": ("Cost matrix", "text=← Earlier"),
    "Next page of mistakes": ("Mistakes", "text=Next →"),
    "Next suspect": ("Review", "text=Next →"),
}
EPOCHS, REPEATS, IDLE_SECONDS, LONGEST_SECONDS = 400, 5, 15, 180
# Script states cannot tell a click's drawing from a poll's, so a time ends only once the page says something else.
CONTENT = """[
    ...[".st-key-body", "[role=dialog] .pm-question"].map((it) => document.querySelector(it)?.textContent),
    ...[...document.querySelectorAll(".pm-plot")].map((it) => it.shown),
].join()"""
Figures = Iterator[tuple[str, str]]


def long_run(work: Path, images: int) -> Run:
    """With a control beside it, and its newest map made."""
    folder = work / f"{images}-written"
    if not folder.exists():
        with creating_folder(folder) as draft:
            run = write_run(draft / "run", images, EPOCHS)
            make_layout(child := Child(), run, read_status(run).refreshes, None, lambda step: None)
            child.close()
            write_control(run, draft / "control")
    run = Run.open(folder / "run")
    update_status(run, state="finished", error="")  # a benchmark that was interrupted leaves it failed
    return run


def seconds_to_draw(tab: Page, action: Callable[[], object], shows: str = "body") -> float:
    """From the action until the content has changed, `shows` is in it, and all is drawn, off-screen charts too."""
    tab.evaluate(f"() => void (window.before = {CONTENT})")
    started = time.perf_counter()
    action()
    done = f"(shows) => document.querySelector(shows) && ({DRAWN})() && {CONTENT} !== window.before"
    tab.wait_for_function(done, arg=shows, polling=20, timeout=1000 * LONGEST_SECONDS)
    seconds = time.perf_counter() - started
    assert not (errors := tab.locator(".stException, .pm-error").all_inner_texts()), errors
    return seconds


def click(tab: Page, selector: str, across: float = 0.5, shows: str = "body") -> float:
    tab.locator(selector).first.scroll_into_view_if_needed()
    box = tab.locator(selector).first.bounding_box()
    assert box
    place = box["x"] + across * box["width"], box["y"] + box["height"] / 2
    return seconds_to_draw(tab, partial(tab.mouse.click, *place), shows)


def go_to(tab: Page, page: str, shows: str = "body") -> float:
    return click(tab, f".st-key-navigation >> text={page}", shows=shows)


@contextmanager
def opened(browser: Browser, run: Run, page: str) -> Iterator[tuple[Page, psutil.Process, float, float]]:
    """A tab with an empty cache on a new server, and the seconds that the server took to start and the page to show."""
    started = time.perf_counter()
    with dashboard(run.folder.parent) as (address, server):
        starting = time.perf_counter() - started
        tab = browser.new_page(viewport={"width": 1280, "height": 800})
        link = f"{address}/{'' if page == 'Overview' else page.replace(' ', '_')}?run={run.name}"
        yield (
            tab,
            psutil.Process(server.pid),
            starting,
            seconds_to_draw(tab, partial(tab.goto, link, wait_until="commit")),
        )
        tab.close()


@contextmanager
def beside_a_miner(run: Run, work: Path) -> Iterator[None]:
    shutil.rmtree(work / "training", ignore_errors=True)
    training = start_detached(work / "training", Settings(epochs=10_000, device="cpu"))
    try:
        wait_until(lambda: read_status(training).epochs_mined, 600)
        with Session(run) as session:  # so that it shows as running, with its controls and its polling
            session.started = True
            yield
    finally:
        stop_miner(training)


def peak_memory(*processes: psutil.Process) -> str:
    statuses = "".join(Path(f"/proc/{process.pid}/status").read_text() for process in processes)
    return in_gigabytes(sum(map(int, re.findall(r"VmHWM:\s*(\d+)", statuses))))


def measure_first(browser: Browser, work: Path, images: int) -> Figures:
    starts = []
    for page in PAGES:
        with opened(browser, long_run(work, images), page) as (_, _, starting, seconds):
            starts.append(starting)
            yield page, in_seconds(seconds)
    yield "Starting the server, before that", in_seconds(median(starts))


def measure_warm(browser: Browser, work: Path, images: int) -> Figures:
    run = long_run(work, images)
    with opened(browser, run, PAGES[-1]) as (tab, server, _, _):
        for page in PAGES:
            go_to(tab, page, ".st-key-html-url-kind" if page == "Review" else "body")
        with beside_a_miner(run, work):
            rounds = [[go_to(tab, page) for page in PAGES] for _ in range(REPEATS)]
            for page, times in zip(PAGES, zip(*rounds, strict=True), strict=True):
                yield page, in_seconds(median(times))
            for name, (page, selector) in CLICKS.items():
                if page != tab.locator("h1").first.inner_text():
                    go_to(tab, page)
                clicks = []
                for repeat in range(REPEATS):
                    clicks.append(click(tab, selector, 0.31 + 0.11 * repeat))
                    if tab.get_by_role("dialog").count():
                        seconds_to_draw(tab, partial(tab.keyboard.press, "Escape"))
                        click(tab, "text=Next →")  # so that the next pair is another
                    if tab.get_by_text("Next →").and_(tab.locator("[aria-disabled]")).count():  # a short list
                        click(tab, "nav >> text=First")
                    if name == "Zoom in":
                        click(tab, "nav >> text=Whole matrix")
                yield name, in_seconds(median(clicks))
        yield "The server's peak memory", peak_memory(server)


def measure_waits(browser: Browser, work: Path, images: int) -> Figures:
    run, photo = Run.open(trained_run(work, images)), image_folder(work, 100, seed=1) / "id00"
    its_cache = patch.dict(os.environ, PAIR_MINER_CACHE=str(run.folder.with_name("cache")))
    for kept in run.snapshots_folder.glob("*.map"):
        kept.unlink()
    with its_cache, opened(browser, run, "How it works") as (tab, server, _, _):

        def with_memory(seconds: float) -> str:
            worker = max([server, *server.children()], key=psutil.Process.create_time)
            return f"{in_seconds(seconds)}, {peak_memory(worker)}"

        yield "The first search for suspects", with_memory(go_to(tab, "Review", ".st-key-html-url-kind"))
        yield "The first map", with_memory(go_to(tab, "Map", ".pm-map-legend"))
        go_to(tab, "Identify")
        for name, file in {"Identifying a first photo": "0.png", "Another photo": "1.png"}.items():
            upload = partial(tab.set_input_files, "input[type=file]", photo / file)
            yield name, in_seconds(seconds_to_draw(tab, upload, f".pm-match [title='{file}']"))
        go_to(tab, "Hardest pairs")
        click(tab, ".pm-card > a", shows="[role=dialog] .pm-question")
        started = time.perf_counter()
        control(tab, "Show what the model looks at").click()
        tab.locator(".pm-why").wait_for()
        yield "The first heat maps", with_memory(time.perf_counter() - started)


def measure_idle(browser: Browser, work: Path, images: int) -> Figures:
    run = long_run(work, images)
    with Session(run) as session, opened(browser, run, "Drift") as (tab, server, _, _):
        session.started = True
        tab.wait_for_timeout(5000)  # the browser tidies up after loading
        chromium = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]

        def used() -> np.ndarray:
            return np.array([sum(sum(each.cpu_times()[:2]) for each in group) for group in ([server], chromium)])

        before = used()
        tab.wait_for_timeout(1000 * IDLE_SECONDS)
        shares = (used() - before) / IDLE_SECONDS
        yield "An idle tab's share of a core: server, browser", ", ".join(f"{share:.0%}" for share in shares)


def main() -> None:
    measures = {"first": measure_first, "warm": measure_warm, "waits": measure_waits, "idle": measure_idle}
    arguments = parse_arguments(__doc__, measures)
    work = arguments.work
    work.mkdir(parents=True, exist_ok=True)
    first, warm, waits = (Table(work, title) for title in ("First page", "Page or click", "Waiting for"))
    with sync_playwright() as playwright:
        browser = launch_chromium(playwright, "--disable-gpu", "--disable-software-rasterizer")
        for images in arguments.images:
            long_run(work, images)
            for part in arguments.only:
                for name, figure in measures[part](browser, work, images):
                    {"first": first, "waits": waits}.get(part, warm).record(name, images, figure)
    for table in (first, warm, waits):
        print("\n" + table.markdown())


if __name__ == "__main__":
    main()
