"""python -m docs.screenshots trains the demo, and takes the manual's pictures of its pages. Needs the `test` extra."""

import io
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from miner.data.demo.dataset import draw_album
from miner.data.demo.plan import UNKNOWN, DemoSpec, plan_demo
from tests.dashboard.browser import DRAWN, dashboard, launch_chromium, press
from tests.sample_data import command, wait_for_status

IMAGES = Path(__file__).with_name("images")
EPOCHS = 12
UNUSED_SHOT = 1000  # no whale of the demo has this many photos
# Each picture of the finished run: its page, and something that is drawn last.
PAGES = {
    "hardest-pairs": ("Hardest_pairs?epoch=10", "text=Did mining fix it?"),
    "cost-matrix": ("Cost_matrix?epoch=10&window=0-0-64", "text=Hardest cell in view"),
    "drift": ("Drift", "text=Cost distributions"),
    "map": ("Map", "text=the nearest dot"),
    "mistakes": ("Mistakes?epoch=4", "text=Was rank"),  # the last epoch may have none
    "review": ("Review", "text=Likely, score"),
}


def save(tab: Page, name: str, drawn_last: str) -> None:
    tab.locator(drawn_last).first.wait_for()
    tab.mouse.move(0, 0)
    tab.wait_for_timeout(1000)  # for thumbnails and fades
    tab.wait_for_function(DRAWN)
    Image.open(io.BytesIO(tab.screenshot())).save(IMAGES / f"{name}.webp", quality=82, method=6)


def draw_new_photos(folder: Path) -> list[Path]:
    """Photos that the run has not seen: two of its own whales, and a stranger."""
    spec = DemoSpec()
    plan = plan_demo(spec)
    known = [photo for photo in plan.photos if photo.shot == 5]
    stranger = next(photo for photo in plan.photos if photo.label == UNKNOWN)
    for number, photo in enumerate([*known[:2], stranger], 1):
        new_photo = replace(photo, path=f"photo-{number}.jpg", shot=UNUSED_SHOT, is_copy=False)
        draw_album(folder, spec.seed, plan.families[photo.whale], [new_photo])
    return sorted(folder.glob("*.jpg"))


@contextmanager
def open_tab(runs: Path) -> Iterator[Page]:
    with sync_playwright() as playwright, dashboard(runs) as (address, _):
        tab = launch_chromium(playwright).new_page(base_url=address, viewport={"width": 1280, "height": 800})
        tab.set_default_timeout(300_000)
        yield tab


def take_pictures(work: Path, tab: Page) -> None:
    tab.goto("/New_run")
    press(tab, "Use the demo")
    save(tab, "new-run", "text=A sample of the images")

    run = work / "runs" / "first"
    with subprocess.Popen(command("train", "demo", "--run", run, "--epochs", EPOCHS)):
        wait_for_status(run, lambda status: status.epochs_done >= 1)
        tab.goto("/")
        save(tab, "overview", "text=/with (7|8|9|10|11) epochs done/")
    for name, (page, drawn_last) in PAGES.items():
        tab.goto(f"/{page}")
        save(tab, name, drawn_last)

    tab.goto("/Identify")
    tab.locator("input[type=file]").set_input_files(draw_new_photos(work))
    save(tab, "identify", "text=Your photo")


def main() -> None:
    with tempfile.TemporaryDirectory() as work, open_tab(Path(work, "runs")) as tab:
        take_pictures(Path(work), tab)


if __name__ == "__main__":
    main()
