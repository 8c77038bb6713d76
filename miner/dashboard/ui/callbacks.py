"""Callbacks that run to their end, however soon the next request follows.

Once another request has come, Streamlit ends a script at its next use of `st.session_state` or of the page, and does
not call an interrupted callback again. So a callback here reads a copy of the tab's state, and leaves its changes to
the page for the next drawing.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

_copied_state: ContextVar[dict[str, Any] | None] = ContextVar("copied_state", default=None)


@dataclass
class _Changes:
    page: str
    waiting: list[Callable[[], object]] = field(default_factory=list)


def uninterrupted[**Arguments](work: Callable[Arguments, object]) -> Callable[Arguments, None]:
    """`work` as a callback. It must reach Streamlit only through `tab_state` and `change_page`."""

    def callback(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        token = _copied_state.set(st.session_state.to_dict())  # the one read that is never interrupted
        try:
            work(*args, **kwargs)
        finally:
            _copied_state.reset(token)

    return callback


def tab_state() -> Any:
    """`st.session_state`, or in a callback its copy. That holds the same objects, but a new key in it is not kept."""
    return _copied_state.get() or st.session_state


def change_page(change: Callable[[], object]) -> None:
    """Make a change to the address or the page: at once, or from a callback when the page is next drawn."""
    if copied := _copied_state.get():
        copied["page-changes"].waiting.append(change)
    else:
        change()


def apply_changes(page: str) -> None:
    """Call it first in each drawing. An interrupted change is made again, unless the user has left the page."""
    changes = st.session_state.get("page-changes")
    if not changes or changes.page != page:
        changes = st.session_state["page-changes"] = _Changes(page)
    while changes.waiting:
        changes.waiting[0]()
        del changes.waiting[0]
