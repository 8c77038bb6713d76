"""Buttons that change something. Each press acts once, and its outcome stays on the page."""

from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from uuid import uuid4

import streamlit as st

from miner.dashboard.shell.errors import log_if_bug, show_error
from miner.dashboard.ui.callbacks import change_page, uninterrupted
from miner.dashboard.ui.components import clickable, component
from miner.dashboard.ui.markup import Html

# An action is an `uninterrupted` callback. What it returns, if it is text, is shown as a toast. That parses Markdown,
# so keep users' text out of it.
Action = Callable[[], object]


@dataclass
class Outcomes:
    """Of one tab's actions."""

    presses: Counter[str] = field(default_factory=Counter)
    confirmation: str = ""
    error: Exception | None = None
    page: str = ""
    downloads: dict[str, dict[str, str] | None] = field(default_factory=dict)  # None until the file is made

    def press(self, key: str, drawn_after: int, action: Action, in_dialog: bool = False) -> None:
        """Act, unless the button was drawn before an earlier press of it took effect."""
        if self.presses[key] == drawn_after:
            self.presses[key] += 1
            self.attempt(action)
        if in_dialog:
            st.rerun()  # the whole page, where Streamlit would redraw only the dialog

    def attempt(self, action: Action) -> None:
        self.error = None
        try:
            result = action()
            self.confirmation = result if isinstance(result, str) else ""
        except Exception as error:
            self.fail(error)

    def fail(self, error: Exception) -> None:
        log_if_bug(error)
        self.error = error

    def dismiss(self) -> None:
        self.error = None


def outcomes() -> Outcomes:
    return st.session_state.setdefault("outcomes", Outcomes())


def button(
    label: str, key: str, action: Action, *, submits: bool = False, in_dialog: bool = False, **options: Any
) -> None:
    """`st.button` with its `options`, or a form's button if it `submits`. The action reads fields by their keys."""
    tab = outcomes()
    presses = tab.presses[key]
    draw = st.form_submit_button if submits else st.button
    press = uninterrupted(partial(tab.press, key, presses, action, in_dialog))
    draw(label, key=f"action-{key}-{presses}", on_click=press, **options)


def buttons(key: str, html: Html, act: Callable[[str], object], *, in_dialog: bool = False) -> None:
    """`clickable` HTML with `markup.action` buttons, for labels that hold users' text. `act` gets the pressed value."""
    tab = outcomes()

    def press(value: str, drawn_after: int) -> None:
        tab.press(key, drawn_after, partial(act, value), in_dialog)

    clickable(key, html, version=tab.presses[key], on_value=press)


def download_button(label: str, key: str, file_name: str, make: Callable[[], bytes], **options: Any) -> None:
    """The file is made by the drawing that follows the press, so it has what was typed just before, or says why not."""
    tab = outcomes()
    button(label, key, partial(tab.downloads.__setitem__, key, None), icon=":material/download:", **options)
    if key in tab.downloads and tab.downloads[key] is None:
        try:
            tab.downloads[key] = {"id": uuid4().hex, "name": file_name, "content": b64encode(make()).decode()}
        except Exception as error:
            del tab.downloads[key]
            tab.fail(error)
    if file := tab.downloads.get(key):
        component("download")(key=f"unseen-{key}", data=file, on_saved_change=partial(tab.downloads.pop, key, None))


def switch_page(script: str, run: str) -> None:
    change_page(partial(st.switch_page, script, query_params={"run": run}))


def enter_page(page: str) -> None:
    """Has the browser send presses in turn. What an action left on another page no longer applies."""
    component("presses")(key="unseen-presses")
    tab = outcomes()
    if tab.page != page:
        tab.page, tab.error, tab.downloads = page, None, {}


def show_outcome(place: str = "page") -> None:
    """Of the last action. A failure stays until it is dismissed or another action follows."""
    tab = outcomes()
    if tab.confirmation:
        st.toast(tab.confirmation)
        tab.confirmation = ""
    if tab.error:
        with st.container(key=f"outcome-{place}", gap="xsmall"):
            show_error("That did not work.", tab.error)
            st.button("Dismiss", key=f"dismiss-{place}", on_click=tab.dismiss)
