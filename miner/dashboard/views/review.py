"""The queue of suspects that a reviewer works through, and the labels that come of it."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import streamlit as st

from miner.dashboard.queries.background import Job
from miner.dashboard.queries.new_run import settings_with_corrected_labels
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.suspects import WORKER, Search, position_of, request_search
from miner.dashboard.shell import actions
from miner.dashboard.shell.waiting import show_unfinished
from miner.dashboard.ui import url
from miner.dashboard.ui.markup import Content
from miner.dashboard.ui.widgets import NothingToShow, tooltip
from miner.dashboard.views.settings_form import fill_form
from miner.data.words import count_of
from miner.review.corrected import corrected_file
from miner.runs.verdicts import Verdict

KINDS = {
    "same_identity": "Duplicate identities",
    "wrong_label": "Wrong labels",
    "duplicate": "Duplicate images",
    "unknown_image": "Unlabelled images",
}
_REASONS = {
    "same_identity": "The model finds these two identities as alike as two samples of one individual.",
    "wrong_label": "The model finds the left image closer to the other identity than to its own.",
    "duplicate": "The pixels of the two images are nearly the same.",
    "unknown_image": "The model finds the unknown image as close to this identity as its own images are.",
}


@dataclass
class Queue:
    """What one tab is working through."""

    search: Search | None = None
    awaited: tuple[str, Job[Search] | None] | None = None  # the run's uid, and its search
    undone: Verdict | None = None  # whose suspect is to be shown again

    def update(self, view: RunView) -> Search:
        """The page ends here, with the progress of a search, until there is one."""
        if self.search and self.search.holds_for(view):
            return self.search
        # A search under way is kept, or a miner that refreshes faster than it searches would leave nothing to show.
        uid, job = self.awaited or ("", None)
        if uid != view.status.uid or not job or job.error or (job.result and not job.result.holds_for(view)):
            job = request_search(view)
        self.awaited = view.status.uid, job
        if not (job and job.result):
            show_unfinished(WORKER, job, "The list of suspects")
            raise NothingToShow
        self.search, self.awaited = job.result, None
        return self.search

    def search_again(self) -> None:
        self.search = None
        url.update(suspect=None)

    def note_undo(self, verdict: Verdict) -> None:
        self.undone = verdict

    def go_to_undone(self, view: RunView, suspects: pd.DataFrame) -> None:
        undone, self.undone = self.undone, None
        if not undone:
            return
        for kind in (url.text("kind"), "all"):
            if (position := position_of(of_kind(suspects, kind), view.corrected.images, undone)) is not None:
                url.update(kind=kind, suspect=position + 1)
                return


def tab_queue() -> Queue:
    return st.session_state.setdefault("review-queue", Queue())


def of_kind(suspects: pd.DataFrame, kind: str) -> pd.DataFrame:
    return suspects[suspects["kind"] == kind] if kind in KINDS else suspects


def summary(suspects: pd.DataFrame) -> str:
    likely = int(suspects["likely"].sum())
    weak = len(suspects) - likely
    found = f"Found {count_of(likely, 'likely label error')}" if likely else "Found no likely label error"
    return f"{found}, {'and' if likely else 'only'} {count_of(weak, 'weak suspect')}." if weak else f"{found}."


def kind_switch(suspects: pd.DataFrame) -> str:
    lists = {kind: f"{title} ({len(of_kind(suspects, kind)):,})" for kind, title in ({"all": "All"} | KINDS).items()}
    return url.switch("Suspects, likeliest first", "kind", lists, ("suspect",))


def facts(suspect: Any) -> Content:
    meaning = f"{_REASONS[suspect.kind]} The score orders the suspects, from 0 to 1. It is not a probability."
    return f"{'Likely' if suspect.likely else 'Weak suspect'}, score {suspect.score:.2f}", tooltip(meaning)


def label_buttons(view: RunView) -> None:
    def start_run() -> None:
        fill_form(settings_with_corrected_labels(view.run))
        actions.switch_page("pages/80_New_run.py", view.run.name)

    actions.download_button(
        "Corrected labels",
        "corrected-labels",
        "corrected-labels.csv",
        lambda: corrected_file(view.run).content,
        help="A new label file with your verdicts applied. Your own files are not changed.",
    )
    if view.images["from_val"].any():
        actions.download_button(
            "Validation labels",
            "corrected-validation",
            "corrected-validation-labels.csv",
            lambda: corrected_file(view.run, validation=True).content,
            help="The same for the data that the run was given for validation.",
        )
    if view.run.settings_file.exists():
        actions.button(
            "Start a run from these labels",
            "run-from-labels",
            start_run,
            icon=":material/add_circle:",
            help="Opens New run with the corrected labels and this run's settings.",
        )
