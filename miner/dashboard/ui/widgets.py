"""The pieces that pages are laid out from. All of them show their arguments as plain text."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, NoReturn

import streamlit as st

from miner.dashboard.ui import url
from miner.dashboard.ui.components import Figure, clickable, plot
from miner.dashboard.ui.markup import Content, Html, link, tag


class Stat(NamedTuple):
    label: str
    value: str
    detail: str = ""
    help: str = ""


class Chart(NamedTuple):
    key: str  # the zoom is kept under it
    title: str
    figure: Figure
    how_to_read: str
    help: str = ""


def tooltip(text: str) -> Html | None:
    """A small mark that shows `text` when it is pointed at or has the focus."""
    return tag("span.pm-tip", tabindex=0, role="note", aria_description=text) if text else None


def heading(title: str, help: str = "") -> None:
    st.html(tag("h2.pm-heading", title, tooltip(help)))


def finding(*text: Content) -> None:
    """The sentence that a page opens with."""
    st.html(tag("p.pm-finding", *text))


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
    def draw(tile: Stat) -> Html:
        label = tag("dt", tile.label, tooltip(tile.help))
        return tag("div", label, tag("dd", tile.value), tag("dd.pm-detail", tile.detail))

    st.html(tag("dl.pm-stats", map(draw, tiles)))


def charts(*shown: Chart) -> None:
    """Two to a row, or one on a narrow screen."""
    with st.container(horizontal=True, gap="medium", key=f"charts-{shown[0].key}" if shown else None):
        for chart in shown:
            with st.container(gap="xxsmall"):
                heading(chart.title, chart.help)
                caption(chart.how_to_read)
                plot(chart.key, chart.figure)


def table(header: Sequence[Content], rows: Iterable[Sequence[Content]]) -> Html:
    head = tag("thead", tag("tr", (tag("th", name) for name in header)))
    return tag("table.pm-table", head, tag("tbody", (tag("tr", (tag("td", cell) for cell in row)) for row in rows)))


def pager(name: str, total: int, per_page: int, *, keys: bool = False) -> tuple[slice, Html]:
    """The items on the page that the URL parameter `name` selects, and links to other pages for `clickable`."""
    last = max(1, -(-total // per_page))
    page = url.number(name, 1, 1, last)
    shown = slice((page - 1) * per_page, min(page * per_page, total))

    def turn(label: str, to: int, key: str | None = None) -> Html:
        here = not 1 <= to <= last or to == page
        changes = {name: to if to > 1 else None}
        return link("pm-button", label, to=changes, disabled=here, data_key=keys and key, data_scroll="top")

    links = turn("First", 1), turn("← Previous", page - 1, "ArrowLeft"), turn("Next →", page + 1, "ArrowRight")
    position = tag("span", f"{shown.start + 1:,} to " * (per_page > 1), f"{shown.stop:,} of {total:,}")
    return shown, tag("nav.pm-pager", position, links, turn("Last", last)) if last > 1 else Html()


def paged_table(name: str, header: Sequence[Content], rows: Sequence[Sequence[Content]]) -> None:
    shown, links = pager(name, len(rows), 10)
    clickable(name, tag("div", table(header, rows[shown]), links))
