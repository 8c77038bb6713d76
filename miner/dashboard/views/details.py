"""The opened pair, identity or image. Each is a URL parameter, so any page of a run can open it."""

from functools import partial

import numpy as np
import streamlit as st

from miner.dashboard.queries.pairs import confusions, cost_history, one_pair
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.errors import explained
from miner.dashboard.ui import figures, url, wording
from miner.dashboard.ui.components import Figure, clickable
from miner.dashboard.ui.gallery import gallery, image_label, open_pair, rank_text, times_text
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.pictures import Pictures, read_original
from miner.dashboard.ui.widgets import Chart, caption, charts, empty_state, heading, pager
from miner.dashboard.views.verdicts import IN_DIALOG, verdict_row, verdicts_on_pair
from miner.data.words import count_of

OTHERS_SHOWN = 8
ALBUM_PAGE = 18
CONFUSIONS_SHOWN = 6


def is_open() -> bool:
    return any(map(url.text, ("image", "identity", "pair")))


def show_opened(view: RunView) -> None:
    """One dialog, with the innermost of what is open: an image of an identity of a pair."""
    bodies = {"image": _image, "identity": _identity, "pair": _pair}
    opened = [name for name in bodies if url.text(name)]
    if not opened or not view.has_mined:
        return

    @st.dialog(
        opened[0].capitalize(), width="large", on_dismiss=partial(url.update, album=None, **dict.fromkeys(bodies))
    )
    def dialog() -> None:
        if len(opened) > 1:
            clickable("back", link("pm-button", f"← Back to the {opened[1]}", to={opened[0]: None, "album": None}))
        with explained():
            bodies[opened[0]](view)

    dialog()


def _pair(view: RunView) -> None:
    a, b = _images_in_url(view, "pair", 2)
    pair = next(one_pair(view, a, b).itertuples())
    facts = [f"{pair.kind.capitalize()} pair", rank_text(pair), f"{times_text(pair)} up to epoch {view.epoch}"]
    summary = tag("p.pm-summary", tag("b", f"Cost {wording.cost(pair.cost)}"), " · ".join(filter(None, facts)))
    clickable("opened-pair", tag("div", summary, pair_sides(view, a, b)))
    verdict_row(view, a, b, IN_DIALOG)
    verdicts_on_pair(view, a, b)
    how = "A different pair should rise and a matching pair fall. One that does not may be labelled wrongly."
    charts(Chart("pair-history", "Cost over the refreshes", _history_figure(view, pair.kind, a, b), how))


def pair_sides(view: RunView, a: int, b: int) -> Html:
    """Two images large, each above other images of its identity. Pressing one of those puts it in the pair."""
    others = {
        image: [other for other in _members(view, view.images.at[image, "identity"]) if other not in (a, b)]
        for image in (a, b)
    }
    pictures = Pictures(view, [a, b, *others[a][:OTHERS_SHOWN], *others[b][:OTHERS_SHOWN]])

    def side(image: int) -> Html:
        row = pictures.rows[image]
        swaps = (
            link("pm-thumb", pictures.html(other), to=open_pair(*((other, b) if image == a else (a, other))))
            for other in others[image][:OTHERS_SHOWN]
        )
        original = link("pm-button", "Original", to={"image": image}) if row.root else None
        return tag(
            "section",
            tag("div.pm-large", pictures.html(image)),
            image_label(row, original),
            tag("p.pm-caption", f"{count_of(len(others[image]), 'other image')} of this identity"),
            tag("div.pm-strip", swaps),
        )

    return tag("div.pm-sides", side(a), side(b), style=f"--aspect: {pictures.aspect():.3f}")


def _history_figure(view: RunView, kind: str, a: int, b: int) -> Figure:
    at_refreshes, as_chosen = cost_history(view, kind, a, b)
    chosen = figures.line(as_chosen, "Chosen", "chosen")
    chosen["mode"] = "markers"
    chosen["marker"] |= {"size": 9, "symbol": "diamond"}
    figure = figures.by_epoch([figures.line(at_refreshes, "At a refresh", "all"), chosen], "Cost", height=190)
    figure["layout"]["uirevision"] = f"{a}-{b}"  # one pair's zoom is not the next one's
    return figure


def _identity(view: RunView) -> None:
    identity = url.text("identity")
    members = _members(view, identity)
    if not members:
        empty_state("No such identity", f"This run has no image of “{identity}”.")
    shown, links = pager("album", len(members), ALBUM_PAGE)
    pictures = Pictures(view, members[shown])
    album = (
        link("pm-thumb", pictures.html(image), to={"image": image}, disabled=not pictures.rows[image].root)
        for image in members[shown]
    )
    summary = tag("p.pm-summary", tag("b", identity), count_of(len(members), "image"))
    strip = tag("div.pm-strip.pm-album", album, style=f"--aspect: {pictures.aspect():.3f}")
    clickable("opened-identity", tag("div", summary, strip, links))
    heading("Confused with")
    confused = confusions(view, np.array(members))
    if confused.empty:
        caption("Nothing is known: this identity takes no part in mining, or this epoch has no snapshot.")
        return
    notes = [f"{count:,} of its {confused['count'].sum():,} nearest impostors" for count in confused["count"]]
    clickable("confusions", gallery(view, confused.assign(note=notes).head(CONFUSIONS_SHOWN)))
    caption(f"The identities most often nearest to its images in epoch {view.epoch}, each by its hardest pair.")


def _image(view: RunView) -> None:
    original, description = read_original(view, *_images_in_url(view, "image", 1))
    clickable("original", original)
    caption(description)


def _members(view: RunView, identity: str) -> list[int]:
    return np.flatnonzero(view.images["identity"] == identity).tolist() if identity else []


def _images_in_url(view: RunView, name: str, count: int) -> tuple[int, ...]:
    images = url.numbers(name, count)
    if images is None or max(images) >= len(view.images):
        empty_state(f"No such {name}", "The link names an image that this run does not have.")
    return images
