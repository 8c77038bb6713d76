"""The hardest pairs page: its filters, its summary, and why a list may be empty."""

from functools import lru_cache
from typing import NoReturn

import pandas as pd

from miner.dashboard.queries.pairs import Filters, named
from miner.dashboard.queries.run_view import RunView, labelled_images
from miner.dashboard.ui import url, wording
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import identity_link
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import NothingToShow, empty_state
from miner.data.words import count_of
from miner.runs.pair_table import exported_pairs
from miner.runs.run import Run
from miner.spreadsheets import to_csv

LISTS = {"different": "Different identities", "matching": "Same identity", "matrix": "Closest overall"}
MOST_NAMES_OFFERED = 10_000
_NOT_TRAINED = {
    "val": "held out for validation",
    "test": "held out for testing",
    "excluded": "excluded by a verdict",
    "unused": "left out, as it would leak into validation",
}


def show_filters(view: RunView) -> Filters:
    resets = ("page",)
    return Filters(
        identity_search(view, resets),
        url.search("File name", "file", resets),
        url.number_box("Cost from", "min_cost", resets),
        url.number_box("Cost to", "max_cost", resets),
    )


def identity_search(view: RunView, resets: tuple[str, ...]) -> str:
    return url.search("Identity", "name", resets, _identities(view).head(MOST_NAMES_OFFERED).to_dict())


def summary(view: RunView, which: str, pairs: pd.DataFrame) -> str:
    """Of a whole list, before any filter."""
    hardest, count = wording.cost(pairs["cost"].iloc[0]), len(pairs)
    ranked = "" if pairs["cost"].isna().all() else f"; the hardest of them costs {hardest}"
    if which == "matrix":
        found = " found" * view.searched_approximately
        return f"Of all pairs of two identities, chosen or not, the closest{found} costs {hardest}."
    if which == "matching":
        return f"Epoch {view.epoch} has {count_of(count, 'distinct pair')} of the same identity{ranked}."
    how = "mined" if view.epochs.at[view.epoch, "mode"] == "lap" else "random"
    return f"Epoch {view.epoch} has {count_of(count, f'distinct {how} pair')} of two different identities{ranked}."


def how_to_read(view: RunView, which: str) -> str:
    order = "Least alike first: a high" if which == "matching" else "Most alike first: a low"
    is_later = view.epoch and view.refresh and view.epoch > view.refreshes.at[view.refresh, "first_epoch"]
    sentences = [
        f"{order} cost is hard. Click a pair to see it large, or a name for that identity.",
        "Harder ones may have been used up since the last refresh." * bool(which == "different" and is_later),
        "These costs are from the training batches, so they can be far from the cost matrix's."
        * (which != "matrix" and view.mined_on_newer_costs),
        "With this many images, the list comes from a search that may have missed some pairs."
        * (which == "matrix" and view.searched_approximately),
        "Ranks are left out, as this epoch's matrix is no longer kept, or is damaged."
        * bool(view.refresh and not view.costs),
    ]
    return " ".join(filter(None, sentences))


def explain_no_pairs(view: RunView, filters: Filters) -> NoReturn:
    identities = _identities(view)
    found = identities[named(identities.index.to_series(), filters.identity)]
    if filters.identity and found.empty:
        empty_state("No such identity", f"No identity of this run has “{filters.identity}” in its name.")
    if filters.identity and found.ne("").all():
        lines = (tag("p", identity_link(name), f" is {reason}.") for name, reason in found.head(5).items())
        clickable("untrained", tag("div.pm-empty", tag("strong", "Not in training, so in no pair"), lines))
        raise NothingToShow
    empty_state("No pair passes the filters", "Clear the identity or the file name, or widen the costs.")


def pairs_file(view: RunView, pairs: pd.DataFrame, kind: str) -> bytes:
    return to_csv(exported_pairs(view.images, pairs, view.epoch, kind)).encode("utf-8-sig")


def _identities(view: RunView) -> pd.Series:
    """For each identity, why it is not trained on, or "" if it is."""
    return _reasons(view.run, view.status.uid, view.labels_version, view.has_mined)


@lru_cache(maxsize=2)
def _reasons(run: Run, uid: str, labels_version: int, complete: bool) -> pd.Series:
    images = labelled_images(run, uid, labels_version, complete)
    known = images[images["identity"] != ""]
    trained = known["role"].eq("train").groupby(known["identity"]).sum()
    reasons = known.groupby("identity")["role"].first().map(_NOT_TRAINED).fillna("")
    return reasons.mask(trained == 1, "a single image, which makes no matching pair").mask(trained > 1, "")
