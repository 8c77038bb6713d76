"""The cost matrix page's selection: the window and the cell in the URL, and the panel that shows the cell."""

from typing import Any

import numpy as np

from miner.dashboard.queries.costs import RefreshCosts
from miner.dashboard.queries.drift import typical_cost
from miner.dashboard.queries.matrix import COMPUTED_SIDE, Marks, Pooled, Window, colour_range, hardest_cell
from miner.dashboard.queries.pairs import one_pair
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url, wording
from miner.dashboard.ui.gallery import COST_HELP, FACTS_HELP, facts_text, image_label, open_pair
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.dashboard.ui.widgets import tooltip

ZOOM_STEP = 4
CLOSE_UP_SIDE = 12
MARKED_SIDE = 128
ORDERS = {"alike": "By likeness", "identity": "By identity"}
MARKS = {"auto": "Auto", "both": "All", "chosen": "Chosen", "used": "Used", "none": "None"}


def window_in_url(size: int) -> Window:
    asked = Window(*url.numbers("window", 3) or (0, 0, size))
    return Window.around(*asked.centre, asked.side, size)


def cell_in_url(images: int) -> tuple[int, ...] | None:
    cell = url.numbers("cell", 2)
    return cell if cell and max(cell) < images else None


def pin_for_zoom(view: RunView, ordering: str) -> dict[str, int]:
    """What a zoom also sets in the URL: a live run's next refresh would put other images in the window."""
    return {"epoch": view.epoch} if view.status.active and view.epoch and ordering == "alike" else {}


def follow_event(costs: RefreshCosts, pooled: Pooled, pin: dict[str, int], event: dict[str, Any]) -> None:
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
        url.update(window=Window.around((y0 + y1) / 2, (x0 + x1) / 2, side, len(pooled.order)), **pin)
    else:
        url.update(window=None)


def zoom_links(window: Window, size: int, selected: np.ndarray, pin: dict[str, int]) -> Html:
    """Zooming in closes on the selected (row, column) position if it is in view."""
    in_view = np.abs(selected + 0.5 - window.centre).max() < window.side / 2
    row, column = (selected + 0.5).tolist() if in_view else window.centre

    def zoom(label: str, to: Window, key: str | None = None) -> Html:
        return link(
            "pm-button",
            label,
            to={"window": to, **(pin if to.side < size else {})},
            disabled=to == window,
            data_key=key,
        )

    return tag(
        "nav.pm-pager",
        zoom("Zoom in", Window.around(row, column, window.side / ZOOM_STEP, size), "+"),
        zoom("Zoom out", Window.around(*window.centre, window.side * ZOOM_STEP, size), "-"),
        zoom("Whole matrix", Window(0, 0, size)),
    )


def marks_shown(choice: str, window: Window) -> list[str]:
    """Over a wide window, marks would hide the structure of the costs."""
    if choice == "auto":
        return ["chosen", "used"] if window.side <= MARKED_SIDE else []
    return ["chosen", "used"] if choice == "both" else [] if choice == "none" else [choice]


def summary(view: RunView, costs: RefreshCosts) -> str:
    refresh = view.refreshes.loc[view.refresh]
    source = "the training batches" if refresh["source"] == "batches" else "a full pass"
    when = f", by {source} before epoch {refresh['first_epoch']:,}"
    among = "found among" if view.searched_approximately else "of"
    hardest = costs.nearest_pairs["cost"].min()
    return (
        f"Chosen or not, the hardest pair {among} {len(costs.snapshot.order):,} images costs "
        f"{wording.cost(hardest)}, and a typical pair {wording.cost(typical_cost(refresh))}"
        f"{'' if view.status.audit else when}."
    )


def legend(view: RunView, pooled: Pooled, marks: Marks, layers: list[str], choice: str) -> Html:
    chosen = view.epochs.at[view.epoch, "pairs"] if view.epoch else 0
    how = " at random" if chosen and view.epochs.at[view.epoch, "mode"] == "random" else ""
    entries = {
        "chosen": f"Chosen{how} in epoch {view.epoch} ({chosen:,} in all)",
        "used": f"Used since the refresh ({marks.used_cells:,} in all)",
        "forbidden": "Same identity (never chosen)",
    }
    shown = (tag(f"span.pm-{kind}", entries[kind]) for kind in (*layers, "forbidden"))
    hidden = tag("i", "Zoom in to see the chosen pairs") if choice == "auto" and not layers else None
    low, high = map(wording.cost, colour_range(pooled))
    scale = tag("div.pm-scale", f"Cost {low} (hard)", tag("div"), f"{high} (easy)")
    return tag("div.pm-legend", scale, shown, hidden)


def how_to_read(
    view: RunView, costs: RefreshCosts, pooled: Pooled, marks: Marks, layers: list[str], pin: dict[str, int]
) -> str:
    pins = " (which pins the epoch)" if pin and not view.pinned else ""
    block = round((pooled.rows[-1] - pooled.rows[0]) / len(pooled.least))
    square = "one pair" if pooled.exact else f"the hardest of about {block} by {block} pairs"
    is_stored = pooled.rows[-1] - pooled.rows[0] > COMPUTED_SIDE
    sentences = [
        f"Each square is {square}, coloured by cost. Drag to zoom{pins}, click to see the images.",
        "An approximate search found them, and may have missed harder ones."
        * bool(is_stored and view.searched_approximately),
        f"One mark in {marks.one_in} is drawn." if layers and marks.one_in > 1 else "",
        "" if costs.exact else "Of this run's costs, only nearest impostors and chosen pairs are kept cell by cell.",
        f"Epoch {view.epoch} chose on newer costs, from the training batches." if view.mined_on_newer_costs else "",
    ]
    return " ".join(filter(None, sentences))


def cell_panel(
    view: RunView, cell: tuple[int, ...], selected: np.ndarray, size: int, pin: dict[str, int], *, clicked: bool
) -> Html:
    a, b = cell
    pair = next(one_pair(view, a, b, as_in_matrix=True).itertuples())
    pictures = Pictures(view, cell)
    facts = facts_text(view, pair) if pair.kind == "different" else "same identity"
    sides = (
        tag(
            "section",
            link("pm-thumb", pictures.html(image), to=open_pair(a, b)),
            image_label(pictures.rows[image]),
        )
        for image in cell
    )
    row, column = (selected + 0.5).tolist()
    close_up = {"window": Window.around(row, column, CLOSE_UP_SIDE, size), "cell": cell, **pin}
    title = "Selected cell" if clicked else "Hardest cell in view"
    return tag(
        "aside.pm-cell",
        tag("h2.pm-heading", title, tooltip(f"{COST_HELP} {FACTS_HELP}")),
        tag("p.pm-summary", tag("b", f"Cost {wording.cost(pair.cost)}"), facts),
        tag(
            "nav.pm-pager",
            link("pm-button", "Open pair", to=open_pair(a, b)),
            link("pm-button", "Zoom to cell", to=close_up),
            link("pm-button", "Back to the hardest cell", to={"cell": None}) if clicked else None,
        ),
        tag("div" if pictures.aspect() > 1 else "div.pm-two", sides),
        style=f"--aspect: {pictures.aspect():.3f}",
    )
