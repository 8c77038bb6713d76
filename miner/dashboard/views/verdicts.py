"""Giving, listing and undoing verdicts."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.actions import outcomes
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import open_pair
from miner.dashboard.ui.markup import link
from miner.dashboard.ui.widgets import caption, heading, notice, pager
from miner.runs.verdicts import Kind, Verdict, add_verdict, contradicted, read_verdicts, undo_verdict

LISTED = 8
IN_DIALOG = "opened"


def verdict_row(view: RunView, a: int, b: int, place: str, *, suggested: str = "", keys: bool = True) -> None:
    """The buttons for a pair. Each is keyed by the pair, so a late press can never judge another."""
    first, second = view.corrected.images["identity"][[a, b]]
    apart = first != second

    def button(label: str, key: str, kind: Kind, subject: int, other: int, hint: str, possible: bool = True) -> None:
        st.button(
            label,
            key=f"{place}-{key}-{a}-{b}",
            on_click=_act,
            args=(partial(add_verdict, view.run, kind, subject, other), place),
            shortcut=key if keys else None,
            type="primary" if key == suggested else "secondary",
            disabled=not possible,
            help=hint,
        )

    with st.container(horizontal=True, gap="xsmall"):
        if apart and first and second:
            button("Same: merge identities", "S", "same", a, b, "Every image of the two becomes one identity.")
        else:
            button("Same individual", "S", "same", a, b, "An unknown image gets the name.", bool(first or second))
        button("Truly different", "D", "different", a, b, "Change nothing, and do not ask about these again.")
        button("Move left image", "M", "move", a, b, "It alone takes the right one's identity.", apart and bool(second))
        button("Move right", "N", "move", b, a, "It alone takes the left one's identity.", apart and bool(first))
        button("Exclude left", "X", "exclude", a, b, "Leave the left image out of training and scoring.")
        button("Exclude right", "Y", "exclude", b, a, "Leave the right image out of training and scoring.")


def verdicts_on_pair(view: RunView, a: int, b: int) -> None:
    show_contradictions(view)
    for verdict in read_verdicts(view.run):
        if {verdict.a, verdict.b} == {a, b}:
            _verdict_line(view, verdict, IN_DIALOG)


def show_contradictions(view: RunView) -> None:
    for verdict in contradicted(view.corrected.images, read_verdicts(view.run)):
        notice(
            "advice",
            "Two verdicts disagree.",
            f"You said that {describe(view, verdict)}, but other verdicts have made them one identity. "
            "The merge holds until you undo it, on the Review page.",
        )


def list_verdicts(view: RunView) -> None:
    verdicts = read_verdicts(view.run)[::-1]
    if not verdicts:
        return
    heading("Your verdicts")
    shown, links = pager("verdicts", len(verdicts), LISTED)
    with st.container(gap="xxsmall"):
        for verdict in verdicts[shown]:
            _verdict_line(view, verdict, "listed")
    if links:
        clickable("verdict-pages", links)
    caption("Newest first. The miner applies them at its next epoch, and a resumed one keeps them.")


def describe(view: RunView, verdict: Verdict) -> str:
    path = view.images.at[verdict.a, "path"]
    first, second = (f"“{name}”" if name else "unknown" for name in (verdict.identity_a, verdict.identity_b))
    if verdict.kind in ("same", "different") and (first == second or not (verdict.identity_a and verdict.identity_b)):
        first, second = path, view.images.at[verdict.b, "path"]
    return {
        "same": f"{first} and {second} are one individual",
        "different": f"{first} and {second} are different",
        "move": f"{path} is {second}, not {first}",
        "exclude": f"{path} is left out",
    }[verdict.kind]


def _verdict_line(view: RunView, verdict: Verdict, place: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        undo = partial(_act, partial(undo_verdict, view.run, verdict.id), place)
        st.button("Undo", key=f"{place}-undo-{verdict.id}", on_click=undo, icon=":material/undo:", type="tertiary")
        sentence = link("pm-name", describe(view, verdict), to=open_pair(verdict.a, verdict.b))
        clickable(f"{place}-verdict-{verdict.id}", sentence)


def _act(change: Callable[[], object], place: str) -> None:
    def quietly() -> None:
        change()

    outcomes().attempt(quietly)
    if place == IN_DIALOG:
        st.rerun()  # the whole page, where Streamlit would redraw only the dialog
