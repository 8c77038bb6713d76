"""Every control of Mistakes, Map, “Why these two?” and “Did mining fix it?”, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from miner.maps.stored import read_layout
from miner.runs.history import read_images, read_partners
from miner.runs.status import read_status
from miner.runs.verdicts import read_verdicts
from tests.dashboard.browser import control, press
from tests.dashboard.scored_runs import ANGLES, scored_loop
from tests.sample_data import wait_until

PAINTED = "() => document.querySelector('.pm-map canvas').toDataURL()"


@pytest.fixture
def scored(runs):
    made = scored_loop(runs / "scored"), scored_loop(runs / "other", ANGLES[:2])
    yield made[0]
    for run in made:
        run.delete()


def lasso_all(tab):
    box = tab.locator(".pm-map canvas").bounding_box()
    left, right, top, bottom = box["x"] + 3, box["x"] + box["width"] - 3, box["y"] + 3, box["y"] + box["height"] - 3
    tab.mouse.move(right, top)
    tab.mouse.down()
    for corner in ((right, bottom), (left, bottom), (left, top)):
        tab.mouse.move(*corner)
    tab.mouse.up()


def test_mistakes(scored, visit):
    tab = visit("Mistakes?run=scored")
    listed = tab.locator("article.pm-mistake > figure:first-child .pm-picture")

    def shows(*items):
        expect(listed).to_have_text([f"item {item}" for item in items])

    def choose(menu, entry):
        press(tab, menu)
        press(tab, entry)

    shows(6, 1)
    press(tab, "All")
    expect(listed).to_have_count(6)
    tab.keyboard.press("ArrowRight")
    expect(listed).to_have_count(1)
    choose("Compared with", "Before training")
    press(tab, "Newly missed (1)")
    shows(6)
    press(tab, "Fixed (3)")
    expect(listed).to_have_count(3)
    choose("Compared with", "Run other")
    press(tab, "Differ (2)")
    shows(6, 1)
    tab.get_by_label("Identity", exact=True).fill("a")
    tab.keyboard.press("Enter")
    shows(1)
    tab.get_by_role("link", name="List them").last.click()
    shows(6)
    expect(tab.locator("h1")).to_be_in_viewport()
    press(tab, "Show all")
    shows(6, 1)

    tab.get_by_label("Open this pair").nth(1).click()
    tab.get_by_role("dialog").get_by_role("button", name="Move to “b”").click()
    expect(tab.get_by_text("Last verdict")).to_be_visible()
    tab.keyboard.press("Escape")
    expect(tab.locator(".pm-corrected").first).to_have_text("Now b")
    assert [(verdict.kind, verdict.a) for verdict in read_verdicts(scored)] == [("move", 6)]

    press(tab, "← Earlier")
    expect(tab.get_by_text("misses none of 7")).to_be_visible()
    choose("Gallery", "Large: with training images")
    shows(0, 1)
    press(tab, "← Earlier")
    expect(tab.locator(".pm-finding")).to_contain_text("Before training")
    tab.get_by_role("switch", name="Follow newest").click()
    expect(tab.locator(".pm-finding")).to_contain_text("After epoch 2")


def test_the_map_and_an_explanation(visit, run):
    tab = visit(f"Map?run={run.name}")
    tab.wait_for_selector(".pm-map[data-refresh='2']")

    def repaints(action):
        before = tab.evaluate(PAINTED)
        action()
        tab.wait_for_function(f"(before) => ({PAINTED})() !== before", arg=before)

    def drag():
        tab.mouse.move(*centre)
        tab.mouse.down()
        tab.mouse.move(*centre + 40)
        tab.mouse.up()

    box = tab.locator(".pm-map canvas").bounding_box()
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    for label in ("View", "Split", "Mistake", "Identity", "None", "All", "Zoom in", "Zoom out"):
        repaints(control(tab, label).click)
    press(tab, "Move")
    repaints(drag)
    repaints(control(tab, "Reset").click)
    press(tab, "Lasso")

    lasso_all(tab)
    selection = tab.locator(".pm-map-selection")
    expect(selection).to_contain_text("80 images of 20 identities")
    expect(tab.locator(".pm-card")).to_have_count(12)
    press(selection, "Last")
    expect(selection).to_contain_text("73 to 80 of 80")
    for label, refresh in (("← Earlier map", 1), ("Later map →", 2)):
        press(tab, label)
        tab.wait_for_selector(f".pm-map[data-refresh='{refresh}']")
        expect(selection).to_contain_text("80 images")
    press(tab, "Clear")
    expect(tab.get_by_text("Nothing selected")).to_be_visible()

    positions = read_layout(run, 2).positions
    image = int(np.argmax(positions[:, 0]))
    scale = min(box["width"], box["height"]) / (2.1 * max(1.5, np.abs(positions).max()))
    dot = (centre + scale * positions[image] * [1, -1] + [3, 0]).tolist()
    tab.mouse.move(*dot)
    expect(tab.locator(".pm-map-hover img").first).to_have_attribute("alt", read_images(run)["path"][image])
    tab.mouse.click(*dot)
    expect(tab).to_have_url(re.compile(f"pair={image}-{read_partners(run, 4)['different'][image]}$"))
    press(tab.get_by_role("dialog"), "Show what the model looks at")
    expect(tab.locator(".pm-why img")).to_have_count(4)
    assert tab.evaluate("window.hit") is None


def test_a_miner_that_outruns_the_map_leaves_the_selection_alone(visit, live):
    tab = visit("Map?run=live&colour=split")
    tab.wait_for_selector(".pm-map canvas")
    lasso_all(tab)
    expect(tab.locator(".pm-map-selection")).to_contain_text("images of")
    address, selected = tab.url, tab.locator(".pm-map-selection header").text_content()
    refreshes = read_status(live).refreshes
    tab.wait_for_function(f"() => document.querySelector('.pm-map').dataset.refresh > {refreshes}")
    assert tab.url == address and tab.locator(".pm-map-selection header").text_content() == selected

    wait_until(lambda: read_status(live).refreshes > 2)
    press(tab, "Hardest pairs")
    press(tab, "Show stubborn pairs")
    expect(tab.locator(".pm-effect .pm-caption")).to_contain_text("stubborn pair")
    press(tab, "Hide stubborn pairs")
    expect(tab.locator(".pm-effect .pm-caption")).to_have_count(0)
