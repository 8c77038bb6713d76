"""Pairs as cards. Pressing one opens the pair, and pressing a name opens the identity."""

import re
from typing import Any

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import wording
from miner.dashboard.ui.markup import Content, Html, link, tag
from miner.dashboard.ui.pictures import Pictures


def open_pair(a: int, b: int) -> dict[str, object]:
    return {"pair": f"{a}-{b}", "identity": None, "image": None}


def identity_link(identity: str) -> Html:
    if not identity:
        return tag("span.pm-name", "unknown")
    parts = ((part, tag("wbr")) for part in re.split("(?<=/)", identity))  # a nested name wraps at its folders
    return link("pm-name", parts, to={"identity": identity, "image": None}, title=identity)


def image_label(row: Any, *more: Content) -> Html:
    """The identity and the file name of a row of the run's images."""
    name = row.path.rpartition("/")[2] if row.root else ""
    return tag("div.pm-label", identity_link(row.identity), tag("span", name, title=row.path), more)


def rank_text(pair: Any) -> str:
    """Where a row of `pairs.with_facts` stands among its first image's impostors."""
    return f"rank {pair.closer + 1:,}" if pair.closer >= 0 else ""


def times_text(pair: Any) -> str:
    return f"chosen {pair.times:,}×" if pair.times else "not chosen"  # noqa: RUF001


def gallery(view: RunView, pairs: pd.DataFrame, *, one_row: bool = False) -> Html:
    """Cards for rows of `pairs.with_facts`. A `note` column takes the place of the rank and the times chosen."""
    pictures = Pictures(view, [*pairs["a"], *pairs["b"]])
    return grid(pictures.aspect(), [_card(pictures, pair) for pair in pairs.itertuples()], one_row=one_row)


def grid(aspect: float, cards: Content, *, one_row: bool = False) -> Html:
    style = f"--aspect: {aspect:.3f}; --columns: {3 if aspect > 1 else 4}"
    return tag("div.pm-gallery.pm-one-row" if one_row else "div.pm-gallery", cards, style=style)


def _card(pictures: Pictures, pair: Any) -> Html:
    facts = [pair.note] if hasattr(pair, "note") else [rank_text(pair), times_text(pair)]
    both = pair.a, pair.b
    return tag(
        "article.pm-card",
        link("pm-two", map(pictures.html, both), to=open_pair(*both), aria_label="Open this pair"),
        tag("div.pm-two", map(identity_link, dict.fromkeys(pictures.rows[image].identity for image in both))),
        tag("footer", tag("b", wording.cost(pair.cost), title="Cost"), tag("span", " · ".join(filter(None, facts)))),
    )
