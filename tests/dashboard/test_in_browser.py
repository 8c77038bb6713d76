"""Every control of the shell and the monitoring pages, in a real browser, beside a real miner."""

import io
import re
import shutil
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

from miner.runs.commands import send
from miner.runs.history import read_epochs, read_pairs, read_refreshes
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.dashboard.browser import DRAWN, control, press, stop_miner
from tests.dashboard.small_runs import ODD_NAMES, own_loop
from tests.sample_data import wait_until


def parameters(tab):
    return dict(parse_qsl(urlsplit(tab.url).query))


def state(tab):
    return tab.locator(".stSidebar .pm-state strong")


def await_updates(tab, count=1):
    """Wait until the page has been drawn again with newer epochs, `count` times."""
    for _ in range(count):
        newest = tab.locator(".pm-epoch small")
        expect(newest).not_to_have_text(newest.inner_text())


def sent(run, command):
    return [row[0] for row in run.query("SELECT value FROM commands WHERE name = ?", command)]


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


def test_a_deep_link_opens_its_run_epoch_and_pair_on_a_fresh_server(visit, run):
    a, b, cost = next(read_pairs(run, 2, "different").itertuples(index=False))
    tab = visit(f"Hardest_pairs?run={run.name}&epoch=2&list=matching&pair={a}-{b}", load=True)
    expect(tab.get_by_role("dialog")).to_contain_text(f"{cost:.3f} from batches in epoch 2")
    tab.keyboard.press("Escape")
    expect(tab).to_have_url(re.compile(r"epoch=2&list=matching$"))
    press(tab, "Copy link")
    expect(control(tab, "Copied")).to_be_visible()
    assert tab.evaluate("navigator.clipboard.readText()") == tab.url

    press(tab, "Drift")
    expect(tab.get_by_text("Staleness in epoch 2")).to_be_visible()
    expect(tab.locator(".js-plotly-plot")).to_have_count(6)
    press(tab, "Later →")
    expect(tab.get_by_text("Staleness in epoch 3")).to_be_visible()
    tab.go_back()
    expect(tab.get_by_text("Staleness in epoch 2")).to_be_visible()
    press(tab, "Overview")
    expect(tab.get_by_text("Epoch 2 is pinned")).to_be_visible()
    press(tab, "Unpin")
    expect(tab.get_by_text("identities in epoch 6")).to_be_visible()
    press(tab, "Hardest pairs")
    expect(tab.locator(".pm-finding")).to_contain_text("Epoch 6 has")
    assert parameters(tab) == {"run": run.name, "list": "matching"}


@pytest.mark.parametrize("slowdown", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_updates_change_nothing_that_the_user_chose(visit, live, slowdown, request):
    chosen = {"run": "live", "epoch": "2", "name": "id", "list": "matching", "page": "2"}
    tab = visit("Hardest_pairs?run=live&epoch=2&name=id&list=matching&page=2")
    cpu = tab.context.new_cdp_session(tab)
    cpu.send("Emulation.setCPUThrottlingRate", {"rate": slowdown})
    request.addfinalizer(lambda: cpu.send("Emulation.setCPUThrottlingRate", {"rate": 1}))
    file = tab.get_by_label("File name")
    file.press_sequentially("half typ")
    await_updates(tab, 3)
    assert parameters(tab) == chosen
    expect(file).to_have_value("half typ")
    expect(file).to_be_focused()
    expect(tab.locator(".pm-pager").first).to_contain_text("25 to")

    file.fill("")
    tab.get_by_role("switch", name="Follow newest").click()
    press(tab, "Different identities")
    await_updates(tab, 2)
    assert parameters(tab) == {"run": "live", "name": "id", "list": "different"}
    expect(tab.get_by_role("switch", name="Follow newest")).to_be_checked()


@pytest.mark.slow
def test_a_page_left_alone_follows_the_miner_and_keeps_its_zoom_and_scroll(visit, live):
    tab = visit("Drift?run=live")
    send(live, "pause")  # a chart that is redrawn mid-drag forgets the drag
    expect(state(tab)).to_have_text("Paused")
    expect(tab.locator(".pm-epoch small")).to_have_text(f"of {read_status(live).epochs_mined}")
    tab.get_by_test_id("stSidebar").hover()
    tab.get_by_test_id("stSidebarCollapseButton").get_by_role("button").click()  # which holds the poll
    expect(tab.get_by_test_id("stExpandSidebarButton")).to_be_visible()
    chart = tab.locator(".pm-plot[data-name=staleness]")
    chart.hover()  # waits until it has stopped moving
    tab.wait_for_function(DRAWN)
    drag(tab, "staleness", (0.3, 0.2), (0.7, 0.8))
    zoom, top = x_range(tab, "staleness"), chart.bounding_box()["y"]
    send(live, "unpause")
    await_updates(tab, 2)
    tab.wait_for_function(DRAWN)
    expect(tab.locator("h1")).not_to_be_in_viewport()
    assert chart.bounding_box()["y"] == pytest.approx(top, abs=40)
    assert x_range(tab, "staleness") == zoom
    assert parameters(tab) == {"run": "live"}
    tab.get_by_test_id("stExpandSidebarButton").click()  # the browser would remember it for the next tab


def test_a_zoom_and_an_opened_pair_stay_put_while_the_miner_trains(visit, live):
    tab = visit("Cost_matrix?run=live")
    press(tab, "Zoom in")
    expect(tab.get_by_role("switch", name="Follow newest")).not_to_be_checked()
    press(tab, "Open pair")
    expect(tab.get_by_role("dialog")).to_be_visible()
    tab.wait_for_function(DRAWN)
    dialog, progress = tab.get_by_role("dialog").element_handle(), tab.locator(".stSidebar .pm-state span").first
    for _ in range(3):
        expect(progress).not_to_have_text(progress.inner_text())
    assert dialog.evaluate("dialog => dialog.isConnected")
    tab.keyboard.press("Escape")
    await_updates(tab)


def test_the_controls_steer_a_real_miner(visit, live):
    tab = visit("?run=live")
    assert tab.locator(".pm-card img").first.evaluate("image => image.naturalWidth") == 24
    for label, mode in (("Random", "random"), ("Assignment (LAP)", "lap")):
        before = len(sent(live, mode))
        control(tab, label).dblclick()
        expect(tab.locator(".st-key-mode button[kind=primary]")).to_contain_text(re.compile(f"check.*{label[:6]}"))
        wait_until(lambda mode=mode: read_epochs(live)["mode"].iloc[-1] == mode)
        assert len(sent(live, mode)) == before + 1
    control(tab, "Pause").dblclick()
    expect(state(tab)).to_have_text("Paused")
    press(tab, "Recompute costs")
    expect(control(tab, "Recompute requested")).to_be_disabled()
    press(tab, "Resume")
    wait_until(lambda: "requested" in read_refreshes(live)["reason"].tolist())


def test_the_hardness_slider_keeps_the_focus_and_no_other_tab_sends_it_back(visit, live):
    first, second = visit("How_it_works?run=live"), visit("Hardest_pairs?run=live")
    slider = first.get_by_role("slider", name="Hardness")
    slider.focus()
    for expected in (0.55, 0.6):
        first.keyboard.press("ArrowRight")
        expect(slider).to_have_attribute("value", str(expected))
    expect(second.get_by_role("slider", name="Hardness")).to_have_value("0.6")
    send(live, "hardness", 0.5)
    for tab in (first, second):
        expect(tab.get_by_role("slider", name="Hardness")).to_have_value("0.5")
    assert sent(live, "hardness") == [0.55, 0.6, 0.5]


def test_the_matrix_zooms_to_numbers_and_a_click_shows_the_cell(visit, run):
    tab = visit(f"Cost_matrix?run={run.name}&epoch=4")
    press(tab, "By identity")
    for label, entries in (("None", 1), ("Chosen", 2), ("All", 3), ("Used", 2), ("Auto", 3)):
        press(tab, label)
        expect(tab.locator(".pm-legend span")).to_have_count(entries)
    expect(tab.locator(".pm-legend")).to_contain_text("Used since the refresh (0 in all)")
    tab.wait_for_function(DRAWN)
    drag(tab, "matrix", (0.002, 0.002), (0.2, 0.2))
    expect(tab).to_have_url(re.compile("window=0-0-16"))
    expect(tab.locator(".heatmap-label")).to_have_count(16 * 12)
    tab.wait_for_function(DRAWN)

    tab.mouse.move(*plot_area(tab, "matrix")(13.5 / 16, 1.5 / 16))
    tab.mouse.down()
    tab.locator(".pm-plot").first.evaluate("chart => void Plotly.redraw(chart)")  # as a live run may, under the pointer
    tab.mouse.up()
    expect(tab.get_by_text("Selected cell")).to_be_visible()
    expect(tab.locator(".pm-cell .pm-name")).to_have_text([ODD_NAMES[0], ODD_NAMES[3]])
    tab.mouse.move(*plot_area(tab, "matrix")(14.5 / 16, 2.5 / 16))
    expect(tab.locator(".hovertext")).to_contain_text(f"Row: {ODD_NAMES[0]}Column: {ODD_NAMES[3]}")
    tab.keyboard.press("ArrowRight")
    expect(tab.locator(".pm-legend")).to_contain_text(re.compile(r"Chosen in epoch 5.*refresh \([1-9]"))
    assert parameters(tab)["cell"] == "1-13" and x_range(tab, "matrix") == [0, 16]

    for label, side in (("Zoom to cell", 12), ("Zoom out", 48), ("Whole matrix", 80), ("Zoom in", 20)):
        press(tab, label)
        tab.wait_for_function(
            f"(([from, to]) => to - from == {side})(document.querySelector('.pm-plot').layout.xaxis.range)"
        )
    press(tab, "Back to the hardest cell")
    expect(tab.get_by_text("Hardest cell in view")).to_be_visible()
    tab.get_by_role("slider", name="Epoch").press("Home")
    expect(tab.locator(".pm-legend")).to_contain_text("Chosen in epoch 1")
    press(tab, "Open pair")
    expect(tab.get_by_role("dialog")).to_be_visible()


def test_the_gallery_pages_filters_and_downloads_with_names_as_text(visit, run):
    tab = visit(f"Hardest_pairs?run={run.name}")
    costs = [float(cost) for cost in tab.locator(".pm-card b").all_inner_texts()]
    assert len(costs) == 24 and costs == sorted(costs)
    assert "pair=" in tab.get_by_role("link", name="Open this pair").first.get_attribute("href")
    tab.get_by_role("link", name="Next →").last.click()
    expect(tab.locator(".pm-pager").first).to_contain_text("25 to")
    expect(tab.locator(".pm-card").first).to_be_in_viewport()
    press(tab, "Closest overall")
    expect(tab.locator(".pm-pager").first).to_contain_text("1 to 24")
    tab.keyboard.press("ArrowRight")  # the focus is still on the link
    expect(tab.locator(".pm-pager").first).to_contain_text("25 to")
    for label, position in (("Last", r"(\d+) of \1\D"), ("← Previous", r" to (\d+) of (?!\1)"), ("First", "^1 to")):
        press(tab, label)
        expect(tab.locator(".pm-pager").first).to_contain_text(re.compile(position))
    tab.get_by_label("Cost from").fill("0.9")
    tab.get_by_label("Cost to").fill("0.1")
    tab.keyboard.press("Enter")
    expect(tab.get_by_text("No pair passes the filters")).to_be_visible()
    for label in ("Cost from", "Cost to"):
        tab.get_by_label(label).fill("")

    press(tab, "Same identity")
    expect(tab.locator(".pm-card .pm-name")).to_have_count(24)
    identity = tab.get_by_label("Identity")
    assert set(ODD_NAMES) < set(identity.evaluate("box => [...box.list.options].map((option) => option.value)"))
    for name in ODD_NAMES[1::-1]:
        identity.fill(name)
        tab.keyboard.press("Enter")
        expect(tab.locator(".pm-card .pm-name").first).to_have_text(name)
    assert tab.evaluate("window.hit") is None

    identity.fill(ODD_NAMES[2])  # and no Enter
    with tab.expect_download() as download:
        press(tab, "CSV")
    table = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    expect(tab.locator(".pm-card .pm-name")).to_have_text([ODD_NAMES[2]] * len(table))
    assert set(table["identity_a"]) == {"'" + ODD_NAMES[2]}


def test_the_worked_example_steps_until_no_pairs_are_left(visit):
    tab = visit("How_it_works?step=2")
    press(tab, "Next →")
    expect(tab.locator(".pm-example p")).to_contain_text("for 0.72")
    expect(tab.locator("td.pm-chosen")).to_have_count(5)
    press(tab, "None left")
    expect(tab.locator("td.pm-used").first).to_be_visible()
    tab.keyboard.press("ArrowRight")
    expect(tab.locator("td.pm-free")).to_have_count(20)
    press(tab, "← Back")
    expect(tab.locator(".pm-example h2")).to_have_text("None left")


def test_a_run_is_chosen_trained_on_after_an_early_stop_and_deleted(visit, runs, run):
    name = "a copy with a long name & odd signs, which the list must show whole"
    copy = Run.open(shutil.copytree(run.folder, runs / name))
    tab = visit(f"Solver?run={run.name}&epoch=2")
    press(tab, "Run")
    press(tab, f"{name} Finished")
    expect(control(tab, "Run")).to_have_text(name)
    assert parameters(tab) == {"run": name}
    try:
        tab.get_by_label("Further epochs").fill("5")  # and no Enter
        control(tab, "Train more").dblclick()
        press(tab, "Stop")
        expect(state(tab)).to_have_text("Stopped")
        press(tab, "Resume")
        expect(state(tab)).to_have_text("Finished")
    finally:
        stop_miner(copy)
    assert read_status(copy).epochs_done == 11
    press(tab, "Next →")
    expect(tab.locator(".pm-table tbody tr")).to_have_count(1)

    press(tab, "Overview")
    tab.get_by_text("Settings", exact=True).click()
    expect(tab.locator(".pm-log")).to_contain_text("epochs = 11")
    for label in ("Delete run", "Cancel", "Delete run"):
        press(tab, label)
    expect(control(tab, "Delete for good")).to_be_visible()
    assert copy.folder.exists()
    press(tab, "Delete for good")
    expect(control(tab, "Run")).not_to_have_text(name)
    assert not copy.folder.exists()


def test_a_run_that_is_deleted_while_shown_says_so(visit, runs):
    doomed = own_loop(runs / "doomed", text=ODD_NAMES[0])
    tab = visit("?run=doomed")
    expect(tab.locator(".pm-words").first).to_contain_text(ODD_NAMES[0])
    expect(tab.locator(".ytitle")).to_have_text(ODD_NAMES[3])
    doomed.delete()
    expect(tab.get_by_text("This run is gone")).to_be_visible()
