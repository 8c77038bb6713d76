"""Validation images, each beside its true match and its top five."""

import math

import numpy as np

from miner.dashboard.queries.mistakes import Outcome
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import identity_link, open_pair
from miner.dashboard.ui.markup import Content, Html, join, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.dashboard.ui.widgets import empty_state, pager
from miner.dashboard.views.mistakes import Reference

ROWS_A_PAGE, TILES_A_PAGE = 6, 24
_HEADINGS = tag("div.pm-mistake", tag("span", "Image"), tag("span", "True match"), tag("span", "Top five"))


def show_list(view: RunView, outcome: Outcome, listed: np.ndarray, reference: Reference | None) -> None:
    order = outcome.worst_first()
    order = order[listed[order]]
    if not len(order):
        if reference is None and url.text("show") in ("fixed", "broken", "changed"):
            empty_state("Nothing to compare with", "Choose a later epoch, or another entry under “Compared with”.")
        also = ", or clear the identity filter" if url.text("name") or url.text("between") else ""
        empty_state("This list is empty", f"Choose another one under “Show”{also}.")
    shown, links = pager("page", len(order), TILES_A_PAGE if outcome.details is None else ROWS_A_PAGE, keys=True)
    if outcome.details is None:
        hits = outcome.queries["hit"].iloc[order[shown]]
        pictures = Pictures(view, hits.index)
        classes = "pm-missed-tiles"
        items = [_tile(view, pictures, image, hit, reference) for image, hit in hits.items()]
    else:
        rows = outcome.details[order[shown]]
        pictures = Pictures(view, [*rows["image"], *rows["match"], *rows["nearest"][rows["nearest"] >= 0]])
        classes, items = "pm-mistakes", [_HEADINGS, *(_row(view, pictures, row, reference) for row in rows)]
    clickable("mistakes", join(tag(f"div.{classes}", items, style=f"--aspect: {pictures.aspect():.3f}"), links))


def _row(view: RunView, pictures: Pictures, row: np.void, reference: Reference | None) -> Html:
    image = int(row["image"])
    identity = pictures.rows[image].identity

    def match(other: int, *facts: Content) -> Html:
        theirs = pictures.rows[other].identity
        picture = link("pm-thumb", pictures.html(other), to=open_pair(image, other), aria_label="Open this pair")
        caption = tag("figcaption", identity_link(theirs), tag("span", facts), _correction(view, other))
        return tag("figure.pm-right" if theirs == identity else "figure", picture, caption)

    def top(other: int, similarity: float) -> Html:
        return match(other, "✓ " if pictures.rows[other].identity == identity else "✗ ", f"{similarity:.3f}")

    true_match = match(int(row["match"]), tag("b", f"Rank {row['rank']:,}"), f" · {row['match_similarity']:.3f}")
    five = (
        top(int(other), value) for other, value in zip(row["nearest"], row["similarities"], strict=True) if other >= 0
    )
    return tag("article.pm-mistake", _query(view, pictures, image, _elsewhere(image, reference)), true_match, five)


def _tile(view: RunView, pictures: Pictures, image: int, hit: bool, reference: Reference | None) -> Html:
    return _query(view, pictures, image, "✓ Right" if hit else "✗ Missed", _elsewhere(image, reference))


def _query(view: RunView, pictures: Pictures, image: int, *facts: str) -> Html:
    row, picture = pictures.rows[image], pictures.link_to_original(image)
    words = (tag("span", fact) for fact in facts if fact)
    return tag("figure", picture, tag("figcaption", identity_link(row.identity), words, _correction(view, image)))


def _elsewhere(image: int, reference: Reference | None) -> str:
    if reference is None or image not in reference.queries.index:
        return ""
    hit, rank = reference.queries.loc[image, ["hit", "rank"]]
    standing = ("right" if hit else "missed") if math.isnan(rank) else f"rank {rank:,.0f}"
    return f"{standing.capitalize() if reference.is_other_run else f'Was {standing}'} {reference.where}"


def _correction(view: RunView, image: int) -> Html | None:
    """What verdicts have made of an image since the epoch was scored."""
    then, now = view.images, view.corrected.images
    if now["role"][image] == "excluded":
        return tag("span.pm-corrected", "Now excluded")
    name = now["identity"][image]
    return tag("span.pm-corrected", f"Now {name or 'unknown'}", title=name) if name != then["identity"][image] else None
