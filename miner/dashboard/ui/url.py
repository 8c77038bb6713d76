"""What is selected lives in the URL, so it outlasts every update and can be sent as a link.

The browser writes the URL when the user acts, and pages read it. The controls here have no state on the server: a
Streamlit widget sends its value with every redraw, and a late one cannot be told from a choice.
"""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial

import streamlit as st

from miner.dashboard.ui.callbacks import change_page
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import Content, Html, as_parameter, link, tag


def text(name: str) -> str:
    return st.query_params.get(name, "")


def numbers(name: str, count: int) -> tuple[int, ...] | None:
    """Whole numbers joined by dashes. None if the parameter is anything else."""
    parts = text(name).split("-")
    if len(parts) == count and all(part.isdecimal() and len(part) < 10 for part in parts):
        return tuple(map(int, parts))
    return None


def number(name: str, default: int, low: int, high: int) -> int:
    (value,) = numbers(name, 1) or (default,)
    return max(low, min(value, high))


def decimal(name: str) -> float | None:
    try:
        value = float(text(name))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def choice(name: str, options: Mapping[str, str]) -> str:
    """One of the keys of `options`, the first by default."""
    return text(name) if text(name) in options else next(iter(options))


def update(**values: object) -> None:
    """Change the URL as the result of an action. None or "" removes a parameter."""
    change_page(partial(_write, values))


def field(name: str, resets: Iterable[str] = (), **attributes: object) -> Html:
    """An input for `clickable` that writes its value to the parameter `name`, and removes `resets`."""
    return tag("input", **{"value": text(name)} | attributes, data_parameter=name, data_resets=" ".join(resets))


def switch(label: str, name: str, options: Mapping[str, str], resets: tuple[str, ...] = (), tip: Content = None) -> str:
    """A row of links for a `choice`."""
    chosen = choice(name, options)
    links = (
        link("pm-button", words, to={name: option, **dict.fromkeys(resets)}, aria_current=option == chosen and "true")
        for option, words in options.items()
    )
    row = tag("nav.pm-switch", links, aria_label=label)
    clickable(f"url-{name}", tag("div.pm-field", tag("span", label, tip), row), width="content")
    return chosen


def search(label: str, name: str, resets: tuple[str, ...] = (), offered: Mapping[str, str] | None = None) -> str:
    """A text box that suggests the keys of `offered`, each with its remark."""
    box = field(name, resets, type="search", list=f"offered-{name}", placeholder="Any", autocomplete="off")
    suggestions = _suggestions(name, tuple((offered or {}).items()))
    clickable(f"url-{name}", tag("div", tag("label.pm-field", tag("span", label), box), suggestions))
    return text(name)


def number_box(label: str, name: str, resets: tuple[str, ...] = ()) -> float | None:
    box = field(name, resets, type="number", step="any", placeholder="Any")
    clickable(f"url-{name}", tag("label.pm-field.pm-number", tag("span", label), box), width="content")
    return decimal(name)


def multiselect(label: str, name: str, options: Mapping[str, Content]) -> list[str]:
    """A list to tick keys of `options` in. The URL joins them by slashes, so they must hold none."""
    chosen = [option for option in text(name).split("/") if option in options]
    rows = (
        tag("label", field(name, type="checkbox", value=option, checked=option in chosen), shown)
        for option, shown in options.items()
    )
    clickable(f"url-{name}", menu(label, ", ".join(chosen) or "None", rows))
    return chosen


def menu(label: str, current: Content, rows: Content) -> Html:
    """A list that drops down, for `clickable`."""
    closed = tag("summary", tag("span", current), role="button", aria_label=label)
    return tag("div.pm-field", tag("span", label), tag("details.pm-menu", closed, tag("div", rows)))


def _write(values: Mapping[str, object]) -> None:
    now = st.query_params.to_dict()
    written = {name: as_parameter(value) for name, value in values.items()}
    wanted = {name: value for name, value in (now | written).items() if value}
    if wanted != now:
        st.query_params.from_dict(wanted)


@lru_cache(maxsize=4)
def _suggestions(name: str, offered: tuple[tuple[str, str], ...]) -> Html:
    options = (tag("option", value=value, label=remark or None) for value, remark in offered)
    return tag("datalist", options, id=f"offered-{name}")
