"""The queue of suspects that a reviewer works through."""

from functools import lru_cache
from typing import Any

import pandas as pd
import streamlit as st

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.widgets import Stat
from miner.review.corrected import corrected_labels
from miner.review.suspects import find_suspects, still_open
from miner.runs.run import Run
from miner.runs.verdicts import read_verdicts
from miner.spreadsheets import to_csv

LISTS = {
    "all": "All",
    "same_identity": "Two names",
    "wrong_label": "Wrong label",
    "duplicate": "Copies",
    "unknown_image": "Unknown images",
}
QUESTIONS = {
    "same_identity": "Are these two identities one individual?",
    "wrong_label": "Does the left image belong to the identity on the right?",
    "duplicate": "Is one of these a copy of the other?",
    "unknown_image": "Is the unknown image on the left this individual?",
}
SUGGESTED_KEYS = {"same_identity": "S", "wrong_label": "M", "duplicate": "Y", "unknown_image": "S"}
LIKELY = 0.45  # a harmless copy scores just under a half


def open_suspects(view: RunView) -> tuple[pd.DataFrame, int]:
    """The unsettled suspects, and the refresh that they date from. A new one never reorders them by itself."""
    uid, refresh, suspects = st.session_state.get("suspects", (None, 0, None))
    if uid != view.status.uid:
        uid, refresh = view.status.uid, view.status.refreshes
        with st.spinner("Looking for label errors"):
            suspects = _found(view.run, uid, refresh, view.status.labels_version)
        st.session_state["suspects"] = uid, refresh, suspects
    return still_open(suspects, view.corrected.images, read_verdicts(view.run)), refresh


def look_again() -> None:
    st.session_state.pop("suspects", None)


def counts(suspects: pd.DataFrame) -> list[Stat]:
    scores = {kind: suspects["score"][suspects["kind"] == kind] for kind in QUESTIONS}
    return [
        Stat(LISTS[kind], f"{(of_kind > LIKELY).sum():,}", f"likely, and {(of_kind <= LIKELY).sum():,} less so")
        for kind, of_kind in scores.items()
    ]


def facts(view: RunView, suspect: Any) -> str:
    roles = view.images["role"][[suspect.a, suspect.b]].tolist()
    across = f"across the split ({' and '.join(roles)})" if roles[0] != roles[1] else ""
    return " · ".join(filter(None, [f"score {suspect.score:.2f}", across]))


def labels_csv(view: RunView) -> bytes:
    return to_csv(corrected_labels(view.run)[0]).encode("utf-8-sig")


@lru_cache(maxsize=2)
def _found(run: Run, uid: str, refresh: int, labels_version: int) -> pd.DataFrame:
    return find_suspects(run)
