"""Pairs as cards. Pressing one opens the pair, and pressing a name opens the identity."""

import re
from typing import Any

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import wording
from miner.dashboard.ui.markup import Content, Html, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.data.words import count_of

COST_HELP = "Cost: how unlike the model finds two images. A low cost between two identities makes a hard pair."
FACTS_HELP = (
    "An impostor is an image of another identity. “2nd closest” is the right image's place among the left one's "
    "impostors. “From batches” marks a cost from the last epoch's training batches. The model was still changing, and "
    "the images may have been augmented, so it can be far from the cost matrix's. “Used” counts the epochs that "
    "trained on the pair."
)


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
    """Where the right image of a row of `pairs.with_facts` stands among the left one's impostors."""
    if pair.closer < 0:
        return "from batches" if pair.from_batches else ""
    if pair.kind == "matching":
        return f"{count_of(pair.closer, 'impostor')} closer" if pair.closer else "no impostor closer"
    return f"{wording.ordinal(pair.closer + 1)} closest impostor" if pair.closer else "closest impostor"


def times_text(pair: Any) -> str:
    return f"used in {count_of(pair.times, 'epoch')}" if pair.times else "never used"


def facts_text(view: RunView, pair: Any) -> str:
    """An audit trains on nothing, so its pairs are never used."""
    return " · ".join(filter(None, [rank_text(pair), "" if view.status.audit else times_text(pair)]))


def gallery(view: RunView, pairs: pd.DataFrame, *, one_row: bool = False) -> Html:
    """Cards for rows of `pairs.with_facts`. A `note` column takes the place of the rank and the times chosen."""
    pictures = Pictures(view, [*pairs["a"], *pairs["b"]])
    return grid(pictures.aspect(), [_card(view, pictures, pair) for pair in pairs.itertuples()], one_row=one_row)


def grid(aspect: float, cards: Content, *, one_row: bool = False) -> Html:
    style = f"--aspect: {aspect:.3f}; --card-width: {18 if aspect > 1 else 15}rem"
    return tag("div.pm-gallery.pm-one-row" if one_row else "div.pm-gallery", cards, style=style)


def pair_card(pictures: Pictures, a: int, b: int, *footer: Content) -> Html:
    return tag(
        "article.pm-card",
        link("pm-two", map(pictures.html, (a, b)), to=open_pair(a, b), aria_label="Open this pair"),
        tag("div.pm-two", map(identity_link, dict.fromkeys(pictures.rows[image].identity for image in (a, b)))),
        tag("footer", footer),
    )


def _card(view: RunView, pictures: Pictures, pair: Any) -> Html:
    facts = pair.note if hasattr(pair, "note") else facts_text(view, pair)
    cost = tag("span", "Cost ", tag("b", wording.cost(pair.cost)), title=COST_HELP)
    return pair_card(pictures, pair.a, pair.b, cost, tag("span", facts, title=FACTS_HELP))
