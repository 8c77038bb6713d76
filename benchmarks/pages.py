"""Page speed in a real browser, while a real miner trains the demo on the same cores.

    python -m benchmarks.pages --images 13624 --epochs 400

The run that is shown is written, not trained: synthetic embeddings, random pairs and the demo's thumbnails.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from miner import PairMiner
from miner.dashboard.shell.navigation import PAGES as SCRIPTS
from miner.data.catalog import load_catalog
from miner.data.images import thumbnail_bytes
from miner.data.options import DEMO
from miner.runs import records
from miner.runs.arrays import VALIDATION, blank_results
from miner.runs.events import add_event
from miner.runs.launch import start_detached
from miner.runs.run import Run, insert
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.runs.status import read_status, update_status
from miner.runs.thumbnails import add_thumbnails
from tests.dashboard.browser import DRAWN, dashboard, launch_chromium, stop_miner
from tests.sample_data import wait_until

PAGES = tuple(label for _, label, _ in SCRIPTS)
# Each click: its page, and what to press.
CLICKS = {
    "Next page of pairs": ("Hardest pairs", "text=Next →"),
    "Earlier epoch's pairs": ("Hardest pairs", "text=Earlier"),
    "Open a pair": ("Hardest pairs", ".pm-card > a"),
    "Next page of mistakes": ("Mistakes", "text=Next →"),
    "Select a cell": ("Cost matrix", ".nsewdrag"),
    "Zoom in": ("Cost matrix", "text=Zoom in"),
    "Earlier epoch's matrix": ("Cost matrix", "text=Earlier"),
}
SURVEYED = 13_624  # a larger run repeats this survey, which would otherwise take minutes
SNAPSHOTS_KEPT = 120
REPEATS = 5
IDLE_SECONDS = 20


def write_run(folder: Path, images: int, epochs: int) -> Run:
    rng, labels = np.random.default_rng(0), np.arange(images) // 4
    embeddings = rng.normal(size=(images, 16))[labels] @ rng.normal(size=(16, 128)) + rng.normal(0, 2, (images, 128))
    run = Run.create(folder, synthetic=True, epochs_planned=epochs, mode="lap", hardness=1)
    names = {"path": [f"{image:08x}.jpg" for image in range(images)], "identity": [f"w_{n:05x}" for n in labels]}
    held_out = np.arange(images // 40 * 4)
    roles = np.where(np.arange(images) < len(held_out), "val", "train")
    records.record_images(run, pd.DataFrame(names).assign(role=roles))
    update_status(run, validation=f"{len(held_out):,} images")
    thumbnails = [thumbnail_bytes(file) for file, _ in load_catalog(DEMO).crops()[:500]]
    add_thumbnails(run, range(images), lambda image: thumbnails[image % len(thumbnails)])
    write_refreshes(run, labels, embeddings, (epochs + 1) // 2)

    pair_miner = PairMiner(labels, mode="random")
    pair_miner.refresh(embeddings)
    choices = [replace(pair_miner.next_epoch(), mode="lap", solver="auction", scans=2.0) for _ in range(5)]
    results = blank_results(images)
    for epoch in range(1, epochs + 1):
        pairs = choices[epoch % len(choices)]
        records.record_pairs(run, epoch, (epoch + 1) // 2, pairs, images, labels_version=0, embed_seconds=4)
        results["different_cost"] = pairs.different_costs + rng.normal(0, 0.05, images)
        scores = {"loss": epoch**-0.5, "precision_at_1": 1 - 0.5 * epoch**-0.3, "map_at_r": 1 - 0.8 * epoch**-0.2}
        records.record_validation(run, epoch, {"validation": random_validation(held_out, rng)})
        records.record_outcome(run, epoch, scores, results, record_seconds=0.1, train_seconds=30)
    return run


def random_validation(queries: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rows = np.zeros(len(queries), VALIDATION)
    rows["image"], rows["match"], rows["rank"] = queries, queries ^ 1, rng.geometric(0.7, len(queries))
    rows["nearest"] = rng.choice(queries, (len(queries), 5))
    return rows


def write_refreshes(run: Run, labels: np.ndarray, embeddings: np.ndarray, count: int) -> None:
    """One every two epochs. The newest keep a snapshot, each a link to the first."""
    size = min(SURVEYED, len(labels))
    surveyor = PairMiner(labels[:size])
    surveyor.refresh(embeddings[:size])
    survey, images = surveyor.survey(), np.arange(len(labels))
    offsets = images // size * size
    repeated = {
        "order": np.argsort(offsets + np.argsort(survey.order)[images % size]),
        "identity_order": images,
        "nearest": ((survey.nearest[images % size] + offsets[:, None]) % len(labels)).astype(np.int32),
        "nearest_costs": survey.nearest_costs[images % size],
    }
    records.record_refresh(run, 1, 1, "start", embeddings, replace(survey, **repeated))
    first = dict(run.query("SELECT * FROM refreshes")[0])
    with run.transaction() as database:
        for refresh in range(2, count + 1):
            insert(database, "refreshes", **first | {"refresh": refresh, "first_epoch": 2 * refresh - 1})
            add_event(database, "refresh", f"Refresh {refresh}")
            if refresh > count - SNAPSHOTS_KEPT:
                os.link(run.snapshot_file(1), run.snapshot_file(refresh))


def seconds_to_draw(tab: Page, action: Callable[[], object]) -> float:
    """From the action until the address has changed and everything, off-screen charts too, has been drawn."""
    before, started = tab.url, time.perf_counter()
    action()
    tab.wait_for_function(
        f"""async (before) => {{
            for (let steady = 0; steady < 2; await new Promise(requestAnimationFrame))
                steady = location.href !== before && ({DRAWN})() ? steady + 1 : 0;
            return true;
        }}""",
        arg=before,
        timeout=120_000,
    )
    return time.perf_counter() - started


def click(tab: Page, selector: str, across: float = 0.5) -> float:
    tab.locator(selector).first.scroll_into_view_if_needed()
    box = tab.locator(selector).first.bounding_box()
    assert box
    return seconds_to_draw(
        tab, partial(tab.mouse.click, box["x"] + across * box["width"], box["y"] + box["height"] / 2)
    )


def go_to(tab: Page, page: str) -> float:
    return click(tab, f".st-key-navigation >> text={page}")


def open_tab(browser: Browser, address: str, page: str, run: Run) -> tuple[Page, float]:
    """A tab with an empty cache, and how long it took."""
    tab = browser.new_page(viewport={"width": 1280, "height": 800})
    path = "" if page == "Overview" else page.replace(" ", "_")
    return tab, seconds_to_draw(tab, partial(tab.goto, f"{address}/{path}?run={run.name}", wait_until="commit"))


def measure_cold(browser: Browser, run: Run) -> None:
    """Each page as the first that a new server serves to a browser with an empty cache."""
    for page in PAGES:
        with dashboard(run.folder.parent) as (address, _):
            tab, seconds = open_tab(browser, address, page, run)
            reload = seconds_to_draw(tab, partial(tab.goto, f"{tab.url}&again=1", wait_until="commit"))
            print(f"cold   {page:<24}{seconds:5.2f} s, and {reload:.2f} to load it again", flush=True)
            tab.close()


def measure_warm(browser: Browser, run: Run) -> None:
    with dashboard(run.folder.parent) as (address, _):
        tab, _ = open_tab(browser, address, PAGES[-1], run)
        _, *rounds = ([go_to(tab, page) for page in PAGES] for _ in range(REPEATS + 1))
        for page, times in zip(PAGES, zip(*rounds, strict=True), strict=True):
            print(f"warm   {page:<24}{median(times):5.2f} s, at worst {max(times):.2f}", flush=True)
        for name, (page, selector) in CLICKS.items():
            go_to(tab, "Solver")  # no click is on it, so the next step changes the address
            go_to(tab, page)
            clicks = []
            for repeat in range(REPEATS):
                clicks.append(click(tab, selector, 0.31 + 0.11 * repeat))
                if tab.get_by_role("dialog").count():
                    seconds_to_draw(tab, partial(tab.keyboard.press, "Escape"))
                    click(tab, "text=Next →")
                    tab.get_by_role("dialog").wait_for(state="detached")
            print(f"click  {name:<24}{median(clicks):5.2f} s, at worst {max(clicks):.2f}", flush=True)
        tab.close()


def measure_idle(browser: Browser, run: Run) -> None:
    with dashboard(run.folder.parent) as (address, server):
        tab, _ = open_tab(browser, address, "Drift", run)
        tab.wait_for_timeout(10_000)  # the browser tidies up after loading
        chromium = [child for child in psutil.Process().children(recursive=True) if "chrom" in child.name()]
        groups = {"server": [psutil.Process(server.pid)], "browser": chromium}

        def used() -> np.ndarray:
            return np.array([sum(sum(process.cpu_times()[:2]) for process in group) for group in groups.values()])

        before = used()
        tab.wait_for_timeout(1000 * IDLE_SECONDS)
        for name, seconds in zip(groups, used() - before, strict=True):
            print(f"idle   {name:<24}{seconds / IDLE_SECONDS:6.1%} of a core")
        tab.close()


def main() -> None:
    measures = {"cold": measure_cold, "warm": measure_warm, "idle": measure_idle}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=13_624)
    parser.add_argument("--epochs", type=int, default=400)
    parser.add_argument("--runs", type=Path, help="a folder in which to keep the written run for next time")
    parser.add_argument("--only", nargs="*", choices=measures, default=list(measures))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = (arguments.runs or Path(scratch)) / f"{arguments.images}x{arguments.epochs}"
        run = Run.open(folder) if folder.exists() else write_run(folder, arguments.images, arguments.epochs)
        browser = launch_chromium(playwright)
        training = start_detached(Path(scratch) / "training", Settings(epochs=10_000, device="cpu"))
        try:
            wait_until(lambda: read_status(training).epochs_mined)
            with Session(run) as session:  # so that it shows as running, with its controls and its polling
                session.started = True
                for name in arguments.only:
                    measures[name](browser, run)
        finally:
            stop_miner(training)


if __name__ == "__main__":
    main()
