"""The images that a lasso or a name selects on the map, and their pairs."""

import numpy as np

from miner.dashboard.queries.map import finished_map, inside
from miner.dashboard.queries.pairs import list_pairs, named, with_facts
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import COST_HELP, FACTS_HELP, gallery, identity_link
from miner.dashboard.ui.markup import Html, join, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.dashboard.ui.widgets import caption, heading, pager
from miner.data.words import count_of

IMAGES_A_PAGE, PAIRS_A_PAGE = 12, 12


def selected_images(view: RunView, name: str) -> np.ndarray | None:
    """A mask of the images. A lasso is read on the map that it was drawn on, so its images stay the same on others."""
    if name:
        return named(view.images["identity"], name)
    refresh, *numbers = url.text("lasso").split("_")
    try:
        drawn, corners = finished_map(view, int(refresh)), np.array(numbers, float).reshape(-1, 2)
    except ValueError:
        return None
    return (
        inside(drawn.layout.positions, corners) if drawn and len(corners) > 2 and np.isfinite(corners).all() else None
    )


def show_images(view: RunView, selected: np.ndarray | None) -> None:
    if selected is None:
        gone = "The map that this lasso was drawn on is no longer kept. " * bool(url.text("lasso"))
        words = (
            "Drag around some dots, or choose an identity. The same images stay marked as you step through the maps."
        )
        clickable("selection", tag("div.pm-empty", tag("strong", "Nothing selected"), tag("p", gone, words)))
        return
    members = view.images[selected].sort_values("code", kind="stable")
    shown, links = pager("page", len(members), IMAGES_A_PAGE)
    pictures = Pictures(view, members.index[shown])

    def tile(image: int) -> Html:
        return tag("figure", pictures.link_to_original(image), identity_link(pictures.rows[image].identity))

    identities = members["identity"][members["identity"] != ""].nunique()
    counts = tag("span", f"{count_of(len(members), 'image')} of {count_of(identities, 'identity')}")
    clear = link("pm-button", "Clear", to=dict.fromkeys(("lasso", "name", "page", "pairs_page")))
    strip = tag("div.pm-strip", map(tile, members.index[shown]), style=f"--aspect: {pictures.aspect():.3f}")
    clickable("selection", tag("div.pm-map-selection", tag("header", counts, clear), strip, links))


def show_pairs(view: RunView, selected: np.ndarray) -> None:
    if (pairs := list_pairs(view, "different")) is None or not selected.any():
        return
    found = pairs[selected[pairs["a"]] | selected[pairs["b"]]]
    heading(f"Their pairs in epoch {view.epoch}", f"{COST_HELP} {FACTS_HELP}")
    if found.empty:
        caption("None of these images is trained on in this epoch.")
        return
    shown, links = pager("pairs_page", len(found), PAIRS_A_PAGE)
    clickable("selected-pairs", join(gallery(view, with_facts(view, found.iloc[shown], "different")), links))
