"""The cost matrix page's selection: the window and the cell in the URL, and the panel that shows the cell."""

from typing import Any

import numpy as np

from miner.dashboard.queries.costs import RefreshCosts
from miner.dashboard.queries.matrix import Marks, Pooled, Window, hardest_cell
from miner.dashboard.queries.pairs import one_pair
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url, wording
from miner.dashboard.ui.gallery import image_label, open_pair, rank_text, times_text
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.pictures import Pictures

ZOOM_STEP = 4
CLOSE_UP_SIDE = 12


def window_in_url(size: int) -> Window:
    asked = Window(*url.numbers("window", 3) or (0, 0, size))
    return Window.around(*asked.centre, asked.side, size)


def cell_in_url(images: int) -> tuple[int, ...] | None:
    cell = url.numbers("cell", 2)
    return cell if cell and max(cell) < images else None


def follow_event(costs: RefreshCosts, pooled: Pooled, event: dict[str, Any]) -> None:
    """Turn a click, a dragged box or a double click on the heatmap into the URL's cell or window."""
    if "click" in event:
        column, row = (
            int(np.interp(at, edges[[0, -1]], [0, len(edges) - 1.001]))  # blocks are drawn as equal
            for at, edges in zip(event["click"], (pooled.columns, pooled.rows), strict=True)
        )
        url.update(cell=hardest_cell(costs, pooled, (row, column)))
    elif "zoom" in event:
        x0, x1, y0, y1 = event["zoom"]
        side = np.sqrt(abs((x1 - x0) * (y1 - y0)))
        url.update(window=Window.around((y0 + y1) / 2, (x0 + x1) / 2, side, len(pooled.order)))
    else:
        url.update(window=None)


def zoom_links(window: Window, size: int, selected: np.ndarray) -> Html:
    """Zooming in closes on the selected (row, column) position if it is in view."""
    in_view = np.abs(selected + 0.5 - window.centre).max() < window.side / 2
    row, column = (selected + 0.5).tolist() if in_view else window.centre

    def zoom(label: str, to: Window, key: str | None = None) -> Html:
        return link("pm-button", label, to={"window": to}, disabled=to == window, data_key=key)

    return tag(
        "nav.pm-pager",
        zoom("Zoom in", Window.around(row, column, window.side / ZOOM_STEP, size), "+"),
        zoom("Zoom out", Window.around(*window.centre, window.side * ZOOM_STEP, size), "-"),
        zoom("Whole matrix", Window(0, 0, size)),
    )


def legend(view: RunView, marks: Marks) -> Html:
    refresh = view.refresh
    chosen = view.epochs.at[view.epoch, "pairs"] if view.epoch else 0
    how = " at random" if chosen and view.epochs.at[view.epoch, "mode"] == "random" else ""
    entries = {
        "chosen": f"Chosen{how} in epoch {view.epoch}: {chosen:,}",
        "used": f"Used since refresh {refresh}: {marks.used_cells:,}",
        "forbidden": "Forbidden: one identity",
    }
    return tag("div.pm-legend", (tag(f"span.pm-{kind}", text) for kind, text in entries.items()))


def how_to_read(costs: RefreshCosts, pooled: Pooled, marks: Marks) -> str:
    block = round((pooled.rows[-1] - pooled.rows[0]) / len(pooled.least))
    sentences = [
        "Each square is one pair."
        if pooled.exact
        else f"Each square is the hardest of about {block} by {block} pairs.",
        f"One mark in {marks.one_in} is drawn." if marks.one_in > 1 else "",
        "Drag to zoom, click for the images.",
        "" if costs.exact else "Costs are learned, so close up only nearest impostors and chosen pairs are known.",
    ]
    return " ".join(filter(None, sentences))


def refresh_steps(view: RunView) -> Html:
    """The nearby epochs of this refresh, to step through while the mask fills."""
    siblings = view.epochs.index[view.epochs["refresh"] == view.refresh]
    keys = {view.epoch - 1: "ArrowLeft", view.epoch + 1: "ArrowRight"}
    steps = (
        link(
            "pm-button",
            str(other),
            to={"epoch": other},
            aria_current=other == view.epoch and "true",
            data_key=keys.get(other),
        )
        for other in sorted(sorted(siblings.tolist(), key=lambda other: abs(other - view.epoch))[:6])
    )
    return tag("nav.pm-pager", tag("span", f"Epochs of refresh {view.refresh}"), steps)


def cell_panel(view: RunView, title: str, cell: tuple[int, ...], selected: np.ndarray, size: int) -> Html:
    a, b = cell
    pair = next(one_pair(view, a, b).itertuples())
    pictures = Pictures(view, cell)
    facts = [rank_text(pair), times_text(pair)] if pair.kind == "different" else ["forbidden: one identity"]
    sides = (
        tag(
            "section",
            link("pm-thumb", pictures.html(image), to=open_pair(a, b)),
            image_label(pictures.rows[image]),
        )
        for image in cell
    )
    row, column = (selected + 0.5).tolist()
    close_up = {"window": Window.around(row, column, CLOSE_UP_SIDE, size), "cell": cell}
    return tag(
        "aside.pm-cell",
        tag("h2.pm-heading", title),
        tag("p.pm-summary", tag("b", wording.cost(pair.cost)), " · ".join(filter(None, facts))),
        tag("div.pm-stacked" if pictures.aspect() > 1 else "div.pm-two", sides),
        tag(
            "nav.pm-pager",
            link("pm-button", "Open pair", to=open_pair(a, b)),
            link("pm-button", "Zoom to cell", to=close_up),
        ),
        style=f"--aspect: {pictures.aspect():.3f}",
    )
