"""The opened pair, identity or image. Each is a URL parameter, so any page of a run can open it."""

from functools import partial

import numpy as np
import streamlit as st

from miner.dashboard.queries.answers import present_name
from miner.dashboard.queries.pairs import confusions, cost_history, one_pair
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.ui import figures, url, wording
from miner.dashboard.ui.callbacks import uninterrupted
from miner.dashboard.ui.components import Figure, clickable
from miner.dashboard.ui.gallery import facts_text, gallery
from miner.dashboard.ui.markup import link, tag
from miner.dashboard.ui.pictures import Pictures, read_original
from miner.dashboard.ui.widgets import Chart, caption, charts, empty_state, heading, pager, tooltip
from miner.dashboard.ui.zoom import zoomable
from miner.dashboard.views.explanation import show_explanation
from miner.dashboard.views.pair_sides import images_of
from miner.dashboard.views.verdicts import ask_about_opened_pair, show_contradictions
from miner.data.words import count_of

ALBUM_PAGE = 18
CONFUSIONS_SHOWN = 6


def show_opened(view: RunView) -> None:
    """One dialog, with the innermost of what is open: an image of an identity of a pair."""
    bodies = {"image": _image, "identity": _identity, "pair": _pair}
    opened = [name for name in bodies if url.text(name)]
    if not opened or not view.has_mined:
        return

    @st.dialog(
        opened[0].capitalize(),
        width="large",
        on_dismiss=uninterrupted(partial(url.update, album=None, **dict.fromkeys(bodies))),
    )
    def dialog() -> None:
        if len(opened) > 1:
            clickable("back", link("pm-button", f"← Back to the {opened[1]}", to={opened[0]: None, "album": None}))
        with st.container(key="optional-dialog-outcome"):
            actions.show_outcome("dialog")
        with explained():
            bodies[opened[0]](view)

    dialog()


def _pair(view: RunView) -> None:
    a, b = _images_in_url(view, "pair", 2)
    if a == b:
        empty_state("No such pair", "The link names one image twice.")
    pair, as_mined = (next(one_pair(view, a, b, as_in_matrix=plain).itertuples()) for plain in (True, False))
    known = [f"Cost {wording.cost(pair.cost)}", facts_text(view, pair)]
    meaning = (
        f"The cost is how unlike the model finds the two images: the lower, the more alike. In epoch {view.epoch} they "
        f"were a {pair.kind} pair. The names shown include all your verdicts, even those that no epoch has used yet."
    )
    if wording.cost(as_mined.cost) != wording.cost(pair.cost):
        known.append(f"{wording.cost(as_mined.cost)} from batches in epoch {view.epoch}")
        meaning += " It was mined at that second cost, from the training batches, whose images may have been augmented."
    ask_about_opened_pair(view, a, b, (" · ".join(filter(None, known)), tooltip(meaning)))
    show_contradictions(view)
    with st.container(gap="xsmall"), explained():
        show_explanation(view, a, b)
    how = "A different pair should rise and a matching pair fall. One that does not may be labelled wrongly."
    charts(Chart("pair-history", "Cost by epoch", _history_figure(view, pair.kind, a, b), how))


def _history_figure(view: RunView, kind: str, a: int, b: int) -> Figure:
    at_refreshes, as_chosen = cost_history(view, kind, a, b)
    chosen = figures.line(as_chosen, "When chosen for training", "chosen")
    chosen["mode"] = "markers"
    chosen["marker"] |= {"size": 9, "symbol": "diamond"}
    figure = figures.by_epoch(
        [figures.line(at_refreshes, "When all images were embedded", "all"), chosen], "Cost", height=190
    )
    figure["layout"]["uirevision"] = f"{a}-{b}"  # one pair's zoom is not the next one's
    return figure


def _identity(view: RunView) -> None:
    linked = url.text("identity")
    identity = present_name(view, linked)
    members = images_of(view.corrected, identity)
    if not members:
        empty_state("No such identity", f"This run has no image of “{identity}”.")
    shown, links = pager("album", len(members), ALBUM_PAGE)
    pictures = Pictures(view, members[shown])
    album = (
        link("pm-thumb", pictures.html(image), to={"image": image}, disabled=not pictures.rows[image].root)
        for image in members[shown]
    )
    merged = f" · “{linked}” has been merged into it" if linked != identity else None
    summary = tag("p.pm-summary", tag("b", identity), count_of(len(members), "image"), merged)
    strip = tag("div.pm-strip.pm-album", album, style=f"--aspect: {pictures.aspect():.3f}")
    clickable("opened-identity", tag("div", summary, strip, links))
    heading("Confused with")
    caption(f"The identities most often closest to its images in epoch {view.epoch}, each by its hardest pair.")
    confused = confusions(view, np.array(members))
    if confused.empty:
        caption("Nothing is known: this identity takes no part in mining, or this epoch has no snapshot.")
        return
    notes = [f"{count:,} of its {confused['count'].sum():,} closest other images" for count in confused["count"]]
    clickable("confusions", gallery(view, confused.assign(note=notes).head(CONFUSIONS_SHOWN)))


def _image(view: RunView) -> None:
    original, description = read_original(view, *_images_in_url(view, "image", 1))
    caption(description)
    zoomable("original", original)


def _images_in_url(view: RunView, name: str, count: int) -> tuple[int, ...]:
    images = url.numbers(name, count)
    if images is None or max(images) >= len(view.images):
        empty_state(f"No such {name}", "The link names an image that this run does not have.")
    return images
