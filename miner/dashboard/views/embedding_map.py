"""The map page's words, colours and lines."""

import numpy as np
import pandas as pd

from miner.dashboard.queries.map import Map, share_beside_own_identity
from miner.dashboard.queries.mistakes import read_outcome
from miner.dashboard.queries.pairs import list_pairs
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url, wording
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.figures import colour
from miner.dashboard.ui.map_canvas import Colouring, Group
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.widgets import empty_state
from miner.dashboard.views.missing import explain_missing_snapshot
from miner.runs.snapshots import kept_snapshots

HELP = (
    "The map is made by t-SNE, which keeps neighbours together: the size of a gap between clusters means little. "
    "Each refresh starts from the nearest map already made. Ctrl and the wheel zoom, and Shift and a drag move."
)
HARDEST = 100
COLOURINGS = {"identity": "Identity", "view": "View", "split": "Split", "mistake": "Mistake"}
LINES = {"hardest": f"Hardest {HARDEST}", "all": "All", "none": "None"}
_HUES = 36
_GREY = colour("map-grey")
_INKS = [colour(name) for name in ("matching", "chosen", "third", "used", "text")]
_SPLITS = {"train": "Training", "val": "Validation", "test": "Test", "unused": "Not used", "excluded": "Excluded"}


def require_embeddings(view: RunView) -> None:
    if (costs := view.costs) is None:
        explain_missing_snapshot(view)
    if not costs.snapshot.embeddings.shape[1]:
        empty_state("No embeddings", "This run was given costs alone. Pass embeddings to refresh too, to get a map.")


def summary(view: RunView, drawn: Map) -> str:
    share = share_beside_own_identity(drawn, view.images)
    return f"{_moment(view, drawn)}, the nearest dot has the same identity for {wording.percent(share)} of the images."


def how_to_read(view: RunView, drawn: Map) -> str:
    absent = np.count_nonzero(~drawn.placed)
    how = "random" if view.epoch and view.epochs.at[view.epoch, "mode"] != "lap" else "mined"
    sentences = [
        "This is the nearest map, until this epoch's is ready." * (drawn.refresh != view.refresh),
        "The dots move only when all images are embedded again."
        * (drawn.refresh == view.refresh and drawn.epochs_trained < view.epoch - 1),
        f"Lines are epoch {view.epoch}'s {how} pairs of two identities." * bool(view.epoch),
        "Point at a dot to see its image.",
        f"Images with no embedding are left out: {absent:,}." * bool(absent),
    ]
    return " ".join(filter(None, sentences))


def choose_colouring(view: RunView, drawn: Map) -> Colouring:
    images = view.images
    match url.switch("Colour by", "colour", COLOURINGS):
        case "view":
            return _by_view(images["view"])
        case "split":
            groups = [Group(name, ink) for name, ink in zip(_SPLITS.values(), _INKS, strict=True)]
            return Colouring(groups, pd.Index(list(_SPLITS)).get_indexer(images["role"]))
        case "mistake":
            return _by_mistake(view, drawn)
    hues = [Group("", f"oklch({(0.72, 0.6, 0.8)[hue % 3]} 0.16 {360 * hue // _HUES})") for hue in range(_HUES)]
    # 13 shares no factor with the number of hues, so identities that follow each other get hues far apart.
    group_of = np.where(images["identity"] == "", 0, 1 + 13 * images["code"].to_numpy() % _HUES)
    return Colouring([Group("Unknown identity", _GREY), *hues], group_of, f"An identity has one of {_HUES} colours")


def choose_pairs(view: RunView) -> pd.DataFrame:
    which, pairs = url.switch("Pairs as lines", "lines", LINES), list_pairs(view, "different")
    if pairs is None or which == "none":
        return pd.DataFrame(columns=["a", "b"])
    return pairs.head(HARDEST) if which == "hardest" else pairs


def refresh_steps(view: RunView) -> None:
    """The dots move only from one refresh to the next."""
    first_epochs = view.refreshes["first_epoch"]
    kept = first_epochs[first_epochs.index.isin(kept_snapshots(view.run)) & (first_epochs <= view.status.epochs_mined)]
    earlier, later = kept[kept.index < view.refresh], kept[kept.index > view.refresh]

    def step(label: str, epochs: pd.Series, key: str) -> Html:
        return link("pm-button", label, to={"epoch": next(iter(epochs), None)}, disabled=epochs.empty, data_key=key)

    steps = step("← Earlier map", earlier[::-1], "ArrowLeft"), step("Later map →", later, "ArrowRight")
    clickable("refresh-steps", tag("nav.pm-pager", steps))


def _moment(view: RunView, drawn: Map) -> str:
    if view.status.audit:
        return "In these embeddings"
    return f"After epoch {drawn.epochs_trained:,}" if drawn.epochs_trained else "Before training"


def _by_view(views: pd.Series) -> Colouring:
    commonest = views[views != ""].value_counts().index
    named = commonest[: len(_INKS)]
    rest = "Other or no view" if len(commonest) > len(named) else "No view given"
    groups = [Group(rest, _GREY), *(Group(name, ink) for name, ink in zip(named, _INKS, strict=False))]
    return Colouring(groups, named.get_indexer(views) + 1)


def _by_mistake(view: RunView, drawn: Map) -> Colouring:
    """As scored with the model that the map shows."""
    group_of = np.zeros(len(view.images), int)
    if (outcome := read_outcome(view.run, drawn.epochs_trained)) is None:
        return Colouring([Group("Not scored", _GREY)], group_of)
    group_of[outcome.queries.index] = np.where(outcome.queries["hit"], 1, 2)
    groups = [Group("Not scored", _GREY), Group("Right", _INKS[0]), Group("Missed", colour("danger"), large=True)]
    return Colouring(groups, group_of)
