"""What is selected lives in the URL, so it outlasts every update and can be sent as a link."""

from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st


def text(name: str, default: str = "") -> str:
    return st.query_params.get(name, default)


def numbers(name: str, count: int) -> tuple[int, ...] | None:
    """Whole numbers joined by dashes. None if the parameter is anything else."""
    parts = text(name).split("-")
    if len(parts) == count and all(part.isdecimal() and len(part) < 10 for part in parts):
        return tuple(map(int, parts))
    return None


def number(name: str, default: int, low: int, high: int) -> int:
    (value,) = numbers(name, 1) or (default,)
    return max(low, min(value, high))


def choice(name: str, options: Mapping[str, str]) -> str:
    """One of the keys of `options`, the first by default."""
    return text(name) if text(name) in options else next(iter(options))


def update(**values: object) -> None:
    """None or "" removes a parameter, and a tuple is joined by dashes."""
    written = {
        name: "-".join(map(str, value)) if isinstance(value, tuple | list) else "" if value is None else str(value)
        for name, value in values.items()
    }
    now = st.query_params.to_dict()
    wanted = {name: value for name, value in (now | written).items() if value}
    if wanted != now:
        st.query_params.from_dict(wanted)


def on_new_value(key: str, drawn: object, action: Callable[[Any], object]) -> Callable[[], None]:
    """A widget's `on_change`. Streamlit also calls it with the old value if the widget goes during a poll."""

    def changed() -> None:
        if (value := st.session_state.get(key, drawn)) != drawn:
            action(value)

    return changed


def bound(
    name: str, value: object, resets: tuple[str, ...] = (), write: Callable[[Any], object] = lambda new: new
) -> dict[str, Any]:
    """Arguments for a widget that shows `value`, and writes a change to the parameter `name`, removing `resets`."""
    key = f"url-{name}"
    if key not in st.session_state or st.session_state[key] != value:  # a needless write would wipe half-typed text
        st.session_state[key] = value
    changed = on_new_value(key, value, lambda new: update(**{name: write(new)}, **dict.fromkeys(resets)))
    return {"key": key, "on_change": changed}


def switch(label: str, name: str, options: Mapping[str, str], resets: tuple[str, ...] = ()) -> str:
    """A row of buttons for a `choice`. Their labels parse Markdown, so they must not be users' text."""
    chosen = choice(name, options)
    st.segmented_control(
        label,
        list(options),
        format_func=options.__getitem__,
        required=True,
        label_visibility="collapsed",
        **bound(name, chosen, resets),
    )
    return chosen


def search(label: str, name: str, resets: tuple[str, ...] = ()) -> str:
    st.text_input(
        label,
        type="search",
        placeholder=label,
        label_visibility="collapsed",
        **bound(name, text(name), resets),
    )
    return text(name)


def share_range(label: str, name: str, resets: tuple[str, ...] = ()) -> tuple[float, float]:
    """A slider with two ends between 0 and 1, which the URL holds in thousandths."""

    def write(ends: tuple[float, float]) -> tuple[int, ...] | None:
        return None if tuple(ends) == (0, 1) else tuple(round(1000 * end) for end in ends)

    low, high = sorted(min(end / 1000, 1.0) for end in numbers(name, 2) or (0, 1000))
    st.slider(label, 0.0, 1.0, step=0.005, format="%.3f", width=360, **bound(name, (low, high), resets, write))
    return low, high
