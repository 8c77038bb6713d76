"""Each page's main action, in a real browser, with a real miner process."""

import io
import re
from urllib.parse import quote, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from miner.runs.commands import send
from miner.runs.history import read_epochs, read_images, read_pairs, read_refreshes
from miner.runs.launch import start_detached
from miner.runs.run import Run
from miner.runs.settings import Settings
from miner.runs.status import read_status
from tests.dashboard.browser import DRAWN, stop_miner
from tests.dashboard.small_runs import ODD_NAMES, own_loop
from tests.sample_data import wait_until


def press(tab, name):
    tab.get_by_role("button", name=re.compile(f"(^| ){re.escape(name)}$")).first.click()


def plot_area(tab, name):
    """A function from shares of a chart's plotting area to a point on the screen."""
    area = tab.locator(f".pm-plot[data-name={name}] .nsewdrag").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    return lambda x, y: (box["x"] + x * box["width"], box["y"] + y * box["height"])


def drag(tab, name, start, end):
    at = plot_area(tab, name)
    tab.mouse.move(*at(*start))
    tab.mouse.down()
    tab.mouse.move(*at(*end), steps=3)
    tab.mouse.up()


def x_range(tab, name):
    return tab.locator(f".pm-plot[data-name={name}]").evaluate("chart => chart.layout.xaxis.range")


@pytest.fixture(scope="module")
def paused_miner(runs, labels, server):
    settings = Settings(data=str(labels), size="16", epochs=100_000, refresh_every=100_000, device="cpu", hardness=0.5)
    run = start_detached(runs / "live", settings)
    try:
        wait_until(lambda: read_status(run).epochs_done >= 3 or not read_status(run).active)
        send(run, "pause")
        yield run
    finally:
        stop_miner(run)


@pytest.fixture
def live(paused_miner):
    """The shared miner, paused again after the test so that it leaves the cores to the browser."""
    yield paused_miner
    send(paused_miner, "pause")


def test_a_deep_link_opens_its_run_epoch_and_pair_on_a_fresh_server(visit, run):
    a, b, cost = next(read_pairs(run, 2, "different").itertuples(index=False))
    tab = visit(f"Hardest_pairs?run={run.name}&epoch=2&pair={a}-{b}")
    dialog = tab.get_by_role("dialog")
    expect(dialog.locator(".pm-summary")).to_contain_text(f"Cost {cost:.3f}")
    expect(dialog.locator(".pm-large img").first).to_have_attribute("alt", read_images(run).path[a])
    expect(dialog.locator(".pm-strip img")).to_have_count(6)
    expect(dialog.locator(".pm-plot .scatterlayer .trace")).to_have_count(2)

    press(dialog, "Original")
    expect(dialog.get_by_text("24 by 24 pixels")).to_be_visible()
    press(dialog, "Back to the pair")
    dialog.locator("button.pm-name").first.click()
    expect(dialog.locator(".pm-album img")).to_have_count(4)
    expect(dialog.locator(".pm-card").first).to_contain_text("nearest impostors")
    tab.keyboard.press("Escape")
    expect(tab).to_have_url(re.compile(r"epoch=2$"))
    tab.get_by_role("link", name="Drift").click()
    expect(tab.get_by_text("Staleness in epoch 2")).to_be_visible()
    expect(tab.locator(".js-plotly-plot")).to_have_count(6)
    press(tab, "Later")
    expect(tab.get_by_text("Staleness in epoch 3")).to_be_visible()


def test_the_controls_steer_a_real_miner(visit, live):
    tab = visit("?run=live")
    assert tab.locator(".pm-card img").first.evaluate("image => image.naturalWidth") == 24
    press(tab, "Refresh now")
    expect(tab.get_by_role("button", name="Refresh requested")).to_be_disabled()
    press(tab, "Random")
    wait_until(lambda: read_status(live).mode == "random")
    press(tab, "Resume")
    wait_until(lambda: read_epochs(live)["mode"].iloc[-1] == "random")
    press(tab, "LAP")
    wait_until(lambda: read_epochs(live)["mode"].iloc[-1] == "lap")
    press(tab, "Pause")
    expect(tab.locator(".stSidebar .pm-state strong").first).to_have_text("Paused")

    modes = read_epochs(live)["mode"]
    assert modes[modes != modes.shift()].tolist()[-3:] == ["lap", "random", "lap"]
    assert "requested" in read_refreshes(live)["reason"].tolist()
    expect(tab.locator(".pm-plot .annotation").first).to_have_text("Random")


def test_two_tabs_agree_and_neither_sends_a_setting_again(visit, live):
    first, second = visit("Solver?run=live"), visit("How_it_works?run=live")
    first.get_by_role("slider", name="Hardness").press("ArrowRight")
    expect(second.locator(".st-key-controls .stSlider").first).to_contain_text("0.55")
    send(live, "hardness", 0.5)
    for tab in (first, second):
        press(tab, "LAP")  # sends the tab's widgets, whether or not it has caught up
        expect(tab.locator(".st-key-controls .stSlider").first).to_contain_text("0.50")
    assert [row[0] for row in live.query("SELECT value FROM commands WHERE name = 'hardness'")] == [0.55, 0.5]


def test_an_update_keeps_the_zoom_the_filter_and_the_scroll(visit, live):
    drift, pairs = visit("Drift?run=live"), visit("Hardest_pairs?run=live&file=png&page=2")
    drag(drift, "staleness", (0.3, 0.2), (0.7, 0.8))
    scroll = "document.querySelector('.stMain').scrollTop"
    before = x_range(drift, "staleness"), drift.evaluate(scroll)
    pairs.get_by_placeholder("Identity").press_sequentially("half typ")
    epoch = read_status(live).epochs_mined
    send(live, "unpause")
    wait_until(lambda: read_status(live).epochs_mined > epoch + 1)
    send(live, "pause")
    for tab in (drift, pairs):
        expect(tab.locator(".pm-epoch").first).not_to_contain_text(f"Epoch {epoch} ")
        tab.wait_for_function(DRAWN)

    assert before[1] > 0
    assert (x_range(drift, "staleness"), drift.evaluate(scroll)) == before
    expect(pairs.get_by_placeholder("Identity")).to_have_value("half typ")
    expect(pairs.get_by_placeholder("File name")).to_have_value("png")
    expect(pairs.locator(".pm-pager").first).to_contain_text("25 to")


def test_the_matrix_zooms_to_numbers_and_a_click_shows_the_cell(visit, run):
    tab = visit(f"Cost_matrix?run={run.name}&epoch=4&order=identity")
    expect(tab.locator(".pm-legend").first).to_contain_text("Used since refresh 2: 0")
    drag(tab, "matrix", (0.002, 0.002), (0.2, 0.2))
    expect(tab).to_have_url(re.compile("window=0-0-16"))
    expect(tab.locator(".heatmap-label")).to_have_count(16 * 12)
    tab.wait_for_function(DRAWN)

    tab.mouse.click(*plot_area(tab, "matrix")(13.5 / 16, 1.5 / 16))
    expect(tab.locator(".pm-cell .pm-name")).to_have_text([ODD_NAMES[0], ODD_NAMES[3]])
    tab.mouse.move(*plot_area(tab, "matrix")(14.5 / 16, 2.5 / 16))
    expect(tab.locator(".hovertext")).to_contain_text(f"A: {ODD_NAMES[0]}B: {ODD_NAMES[3]}")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".pm-legend").first).to_contain_text(re.compile("Chosen in epoch 5.*refresh 2: [1-9]"))
    assert "cell=1-13" in urlsplit(tab.url).query and x_range(tab, "matrix") == [0, 16]
    press(tab, "Whole matrix")
    expect(tab.locator(".heatmap-label")).to_have_count(0)


def test_the_gallery_pages_filters_and_downloads_with_names_as_text(visit, run):
    tab = visit(f"Hardest_pairs?run={run.name}")
    costs = [float(cost) for cost in tab.locator(".pm-card b").all_inner_texts()]
    assert len(costs) == 24 and costs == sorted(costs)
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".pm-pager").first).to_contain_text("25 to")

    tab.get_by_text("Chosen matching").click()
    expect(tab.locator(".pm-card .pm-name")).to_have_count(24)
    for name in reversed(ODD_NAMES[:3]):
        tab.get_by_placeholder("Identity").fill(name)
        tab.keyboard.press("Enter")
        expect(tab.locator(".pm-card .pm-name").first).to_have_text(name)
    assert tab.evaluate("window.hit") is None

    tab = visit(f"Hardest_pairs?run={run.name}&list=matching&name={quote(ODD_NAMES[2])}")
    with tab.expect_download() as download:
        press(tab, "CSV")
    table = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    assert table["identity_a"].tolist() == ["'" + ODD_NAMES[2]] * tab.locator(".pm-card").count()


def test_the_worked_example_steps_to_exhaustion(visit):
    tab = visit("How_it_works?step=2")
    press(tab, "Next →")
    expect(tab.locator(".pm-example p")).to_contain_text("for 0.72")
    expect(tab.locator("td.pm-chosen")).to_have_count(5)
    press(tab, "Exhaust")
    expect(tab.locator("td.pm-used").first).to_be_visible()
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("td.pm-free")).to_have_count(20)


def test_a_new_run_is_inspected_started_and_deleted(visit, runs, labels):
    tab = visit("New_run")
    tab.get_by_label("Folder or label file").fill(str(labels))
    press(tab, "Inspect")
    expect(tab.locator(".pm-stats")).to_contain_text("Images80")
    expect(tab.locator("figcaption").first).to_have_text(ODD_NAMES[0])
    tab.get_by_role("spinbutton", name="Epochs", exact=True).fill("2")
    tab.get_by_label("Run name").fill("mine")
    press(tab, "Start training")
    expect(tab).to_have_url(re.compile(r"/\?run=mine"))
    try:
        expect(tab.locator(".stSidebar .pm-state strong").first).to_have_text("Finished")
    finally:
        stop_miner(Run.open(runs / "mine"))
    tab.get_by_role("link", name="Solver").click()
    expect(tab.locator(".pm-table tbody tr")).to_have_count(2)
    expect(tab.locator(".js-plotly-plot")).to_have_count(4)

    tab.get_by_role("link", name="Overview").click()
    tab.get_by_text("Delete run").click()
    assert (runs / "mine").exists()
    press(tab, "Delete for good")
    expect(tab).not_to_have_url(re.compile("run=mine"))
    assert not (runs / "mine").exists()


def test_a_run_that_is_deleted_while_shown_says_so(visit, runs):
    doomed = own_loop(runs / "doomed", text=ODD_NAMES[0])
    tab = visit("?run=doomed")
    expect(tab.locator(".pm-words").first).to_contain_text(ODD_NAMES[0])
    expect(tab.locator(".ytitle")).to_have_text(ODD_NAMES[3])
    doomed.delete()
    expect(tab.get_by_text("This run is gone")).to_be_visible()
