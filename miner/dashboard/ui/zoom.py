"""An image that can be zoomed and dragged."""

from miner.dashboard.ui.components import component
from miner.dashboard.ui.markup import Html, join, tag

_BUTTONS = {"in": "Zoom in", "out": "Zoom out", "fit": "Fit"}


def zoomable(key: str, image: Html) -> None:
    buttons = (tag("button.pm-button", label, type="button", value=step) for step, label in _BUTTONS.items())
    hint = tag("span", tag("output"), ". Scroll or double-click to zoom, and drag to move.")
    html = join(tag("div.pm-pager", hint, buttons), tag("div.pm-zoom-frame", image, tabindex=0))
    component("zoom")(key=f"zoom-{key}", data={"html": str(html)})
