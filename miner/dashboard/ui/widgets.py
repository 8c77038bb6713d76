"""The pieces that pages are laid out from. All of them show their arguments as plain text."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, NoReturn

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url
from miner.dashboard.ui.components import Figure, clickable, plot
from miner.dashboard.ui.markup import Content, Html, link, tag


class Stat(NamedTuple):
    label: str
    value: str
    detail: str = ""


class Chart(NamedTuple):
    key: str  # the zoom is kept under it
    title: str
    figure: Figure
    how_to_read: str


def heading(title: str) -> None:
    st.html(tag("h2.pm-heading", title))


def caption(*text: Content) -> None:
    st.html(tag("p.pm-caption", *text))


def notice(kind: Literal["info", "advice", "error"], title: str, *text: Content) -> None:
    role = "alert" if kind == "error" else "status"
    st.html(tag(f"div.pm-notice.pm-{kind}", tag("strong", title), tag("span", *text), role=role))


def empty_state(title: str, next_step: str) -> NoReturn:
    """Say why there is nothing to show, and end the page."""
    st.html(tag("div.pm-empty", tag("strong", title), tag("p", next_step)))
    raise NothingToShow


class NothingToShow(Exception):
    """Ends a page's body. Unlike `st.stop`, it lets the shell finish."""


def stats(*tiles: Stat) -> None:
    drawn = (tag("div", tag("dt", t.label), tag("dd", t.value), tag("dd.pm-detail", t.detail)) for t in tiles)
    st.html(tag("dl.pm-stats", drawn))


def charts(*shown: Chart) -> None:
    """Two to a row."""
    for place, chart in enumerate(shown):
        if place % 2 == 0:
            columns = st.columns(min(2, len(shown)), gap="medium")
        with columns[place % 2], st.container(gap="xxsmall"):
            heading(chart.title)
            plot(chart.key, chart.figure)
            caption(chart.how_to_read)


def table(header: Sequence[str], rows: Iterable[Sequence[Content]]) -> Html:
    head = tag("thead", tag("tr", (tag("th", name) for name in header)))
    return tag("table.pm-table", head, tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows)))


def pager(name: str, total: int, per_page: int, *, keys: bool = False) -> tuple[slice, Html]:
    """The items on the page that the URL parameter `name` selects, and links to other pages for `clickable`."""
    last = max(1, -(-total // per_page))
    page = url.number(name, 1, 1, last)
    shown = slice((page - 1) * per_page, min(page * per_page, total))

    def turn(label: str, to: int, key: str | None = None) -> Html:
        here = not 1 <= to <= last or to == page
        return link("pm-button", label, to={name: to if to > 1 else None}, disabled=here, data_key=keys and key)

    links = turn("First", 1), turn("← Previous", page - 1, "ArrowLeft"), turn("Next →", page + 1, "ArrowRight")
    position = tag("span", f"{shown.start + 1:,} to " * (per_page > 1), f"{shown.stop:,} of {total:,}")
    return shown, tag("nav.pm-pager", position, links, turn("Last", last)) if last > 1 else Html()


def paged_table(name: str, header: Sequence[str], rows: Sequence[Sequence[Content]]) -> None:
    shown, links = pager(name, len(rows), 10)
    clickable(name, tag("div", table(header, rows[shown]), links))


def require_mining(view: RunView) -> None:
    if view.has_mined:
        return
    if view.status.active:
        empty_state("No pairs yet", "The miner is getting ready. This page fills in by itself with the first epoch.")
    empty_state("No pairs", f"This run {view.status.state} before its first epoch. The overview has its events.")


def epoch_picker(view: RunView) -> None:
    """Follow the newest epoch or pin one. Ends the page if nothing has been mined yet."""
    require_mining(view)
    epoch, newest = view.epoch, view.status.epochs_mined

    def step(label: str, icon: str, to: int) -> None:
        st.button(label, icon=icon, disabled=not 1 <= to <= newest, on_click=url.update, kwargs={"epoch": to})

    with st.container(horizontal=True, vertical_alignment="center", key="epoch-picker"):
        st.html(tag("span.pm-epoch", f"Epoch {epoch}", tag("small", f" of {newest}")), width="content")
        step("Earlier", ":material/chevron_left:", epoch - 1)
        step("Later", ":material/chevron_right:", epoch + 1)
        slider = url.bound("epoch", max(epoch, 1))
        st.slider("Epoch", 1, max(newest, 2), disabled=newest < 2, label_visibility="collapsed", **slider)
        following = not view.pinned
        key = f"follow-{following}"
        flipped = url.on_new_value(key, following, lambda follow: url.update(epoch=None if follow else epoch))
        st.toggle("Follow newest", following, key=key, on_change=flipped)
