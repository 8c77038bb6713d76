"""Choosing a folder or a file on the dashboard's machine. The address holds the folder that is open."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from miner.dashboard.queries.folders import list_folder, nearest_folder
from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.ui import url
from miner.dashboard.ui.callbacks import uninterrupted
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import Html, action, link, tag
from miner.dashboard.ui.widgets import pager
from miner.data.words import count_of

PER_PAGE = 45
_close = partial(url.update, browse=None, folder=None, entries=None)


def browse_button(field: str, label: str, typed: Callable[[], str]) -> None:
    def browse() -> None:
        url.update(browse=field, folder=nearest_folder(typed()))

    actions.button("Browse", f"browse-{field}", browse, icon=":material/folder_open:", help=f"Choose: {label}")


def show_picker(title: str, choose: Callable[[str], object], endings: tuple[str, ...], *, folders: bool) -> None:
    """`choose` gets a file with one of the `endings` or, if `folders`, a folder."""

    def pick(path: str) -> None:
        choose(path)
        _close()

    @st.dialog(title, width="large", on_dismiss=uninterrupted(_close))
    def dialog() -> None:
        folder = nearest_folder(url.text("folder"))
        trail = [_folder_link("pm-name", part) for part in (*reversed(folder.parents), folder)]
        clickable("folder-trail", tag("nav.pm-trail", trail, _folder_link("pm-button", Path.home(), "Home folder")))
        with explained("This folder cannot be opened."):
            actions.buttons("folder", _contents(folder, endings, folders), pick, in_dialog=True)

    dialog()


def _contents(folder: Path, endings: tuple[str, ...], folders: bool) -> Html:
    listing = list_folder(folder, endings)
    names = [*listing.files, *listing.folders]
    shown, links = pager("entries", len(names), PER_PAGE)
    entries = (
        action("pm-entry.pm-file", name, value=str(folder / name), title="Use this file")
        if name in listing.files
        else _folder_link("pm-entry", folder / name)
        for name in names[shown]
    )
    counts = (len(listing.folders), "folder"), (listing.images, "image")
    holds = tag("span", ", ".join(count_of(*counted) for counted in counts))
    use = action("pm-button.pm-answer", "Use this folder", value=str(folder)) if folders else None
    return tag("div", tag("div.pm-pager", holds, use), tag("div.pm-entries", entries), links)


def _folder_link(classes: str, folder: Path, label: str = "") -> Html:
    return link(classes, label or folder.name or str(folder), to={"folder": folder, "entries": None})
