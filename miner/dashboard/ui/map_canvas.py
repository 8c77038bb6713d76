"""The map's drawing, and the thumbnails that it asks for as the pointer moves. See assets/map.js."""

from base64 import b64encode
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from miner.dashboard.queries.map import Map
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import wording
from miner.dashboard.ui.components import component
from miner.dashboard.ui.gallery import open_pair
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.runs.history import read_partners

MOST_CARDS_AT_ONCE = 12


class Group(NamedTuple):
    name: str  # empty to stay out of the legend
    ink: str  # a CSS colour
    large: bool = False


class Colouring(NamedTuple):
    groups: list[Group]  # later ones are drawn on top
    group_of: np.ndarray  # for each image
    note: str = ""  # for the legend


def map_canvas(
    view: RunView, drawn: Map, colouring: Colouring, pairs: pd.DataFrame, selected: np.ndarray | None
) -> None:
    data = {
        "run": view.status.uid,
        "refresh": drawn.refresh,
        "positions": _encoded(drawn.layout.positions, "<f4"),
        "groups": [group._asdict() for group in colouring.groups],
        "groupOf": _encoded(colouring.group_of, "u1"),
        "lines": _encoded(pairs[["a", "b"]].to_numpy(), "<i4"),
        "selected": None if selected is None else _encoded(selected, "u1"),
    }
    component("map")(key="map-canvas", data=data)
    counts = np.bincount(colouring.group_of[drawn.placed], minlength=len(colouring.groups))
    keys = [
        tag("span", group.name, f" ({count:,})", style=f"--ink: {group.ink}", data_large=group.large and "")
        for group, count in zip(colouring.groups, counts, strict=True)
        if group.name and count
    ]
    line = tag("span.pm-line", "Pair") if len(pairs) else None
    st.html(tag("div.pm-legend.pm-map-legend", colouring.note, keys[::-1], line))
    _send_cards(view)


@st.fragment
def _send_cards(view: RunView) -> None:
    """In a fragment, so that a hover neither draws the page again nor sends every position again."""
    asked = st.session_state.get("unseen-map-cards", {}).get("wanted") or []
    wanted = [image for image in asked[:MOST_CARDS_AT_ONCE] if 0 <= image < len(view.images)]
    data = {"about": f"{view.status.uid}-{view.epoch}", "cards": _cards(view, wanted) if wanted else {}}
    component("map_cards")(key="unseen-map-cards", data=data, on_wanted_change=lambda: None)


def _cards(view: RunView, images: list[int]) -> dict[int, Html]:
    """Each image beside its partner of another identity in this epoch, if it has one. A click follows the link."""
    partners = read_partners(view.run, view.epoch)[images] if view.epoch else None
    others = [-1] * len(images) if partners is None else partners["different"].tolist()
    pictures = Pictures(view, [*images, *(other for other in others if other >= 0)])

    def side(image: int) -> Html:
        row = pictures.rows[image]
        file = tag("small", row.path.rpartition("/")[2]) if row.root else None
        return tag("figure", pictures.html(image), tag("b", row.identity or "unknown"), file)

    def card(place: int, image: int, other: int) -> Html:
        style = f"--aspect: {pictures.aspect():.3f}"
        if partners is not None and other >= 0:
            words = (
                f"Its partner on the right, at cost {wording.cost(partners['different_cost'][place])}. Click to open."
            )
            return link(
                "pm-map-card", side(image), side(other), tag("p", words), to=open_pair(image, other), style=style
            )
        identity = pictures.rows[image].identity
        hint = tag("p", "Click to open its identity.") if identity else None
        return link("pm-map-card", side(image), hint, to={"identity": identity}, disabled=not identity, style=style)

    return {image: card(place, image, other) for place, (image, other) in enumerate(zip(images, others, strict=True))}


def _encoded(array: np.ndarray, kind: str) -> str:
    return b64encode(array.astype(kind).tobytes()).decode()
