"""Every page, measured in a real browser: contrast, and what fits on a small screen."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from miner.dashboard.shell.navigation import PAGES
from miner.runs.commands import send
from tests.dashboard.browser import DRAWN, control, press

FAINT_TEXTS = Path(__file__).with_name("contrast.js").read_text()
CUT_OFF = """() => {
    const isOutside = (inner, outer) => inner.top < outer.top - 1 || inner.right > outer.right + 1;
    const box = (element) => element.getBoundingClientRect();
    const legends = [...document.querySelectorAll(".legend")]
        .filter((it) => isOutside(box(it), box(it.closest("svg"))));
    const labels = [...document.querySelectorAll(".stSidebar button p, .pm-block")];
    return [...legends, ...labels.filter((it) => it.scrollWidth > it.clientWidth + 1)].map((it) => it.textContent);
}"""


@pytest.mark.parametrize(
    ("theme", "width", "height"), [pytest.param("light", 1280, 800, marks=pytest.mark.slow), ("dark", 1024, 768)]
)
def test_every_page_is_legible_and_fits(visit, live, theme, width, height):
    send(live, "pause")
    tab = visit("How_it_works?run=live")
    tab.set_viewport_size({"width": width, "height": height})
    tab.emulate_media(color_scheme=theme)
    expect(tab.locator("body")).to_have_css("color-scheme", theme)
    for page in PAGES:
        press(tab, page.title)
        expect(tab.locator("h1")).to_have_text(page.title)
        tab.wait_for_function(DRAWN)
        assert not tab.evaluate(FAINT_TEXTS), page.title
        assert not tab.evaluate(CUT_OFF), page.title
        expect(control(tab, "Stop")).to_be_in_viewport(ratio=1)
        expect(tab.locator(".pm-stats dt:not(:has(.pm-tip))")).to_have_count(0)
        if page.title == "Cost matrix":
            matrix = tab.locator(".nsewdrag").bounding_box()
            assert matrix["width"] == pytest.approx(matrix["height"], abs=1)
            assert matrix["width"] > 300 and matrix["y"] + matrix["height"] < height
