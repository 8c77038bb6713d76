"""The mistakes page's words and filters."""

from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from miner.dashboard.queries.mistakes import Outcome, identity_pairs, queries_of_other_run, read_outcome
from miner.dashboard.queries.pairs import named
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.selection import read_selection
from miner.dashboard.shell import live
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import link, tag
from miner.dashboard.ui.widgets import empty_state, tooltip
from miner.data.words import count_of
from miner.runs.run import RunError

FORMAT_1 = (
    "It was recorded in run format 1, which kept whether each image was missed, but not its rank or its closest "
    "matches. Epochs that you train from now on keep them."
)
GALLERIES = {"validation": "Validation", "distractors": "Large: with training images"}
_LISTS_HELP = (
    "Fixed images are right now, and were missed in what you compare with. Newly missed ones were right there. "
    "Changed lists both kinds."
)
UNTRAINED = "untrained"
MOST_NAMES_OFFERED = 10_000
_RESETS = ("page",)


class Reference(NamedTuple):
    """What the epoch is compared with."""

    where: str  # as in "rank 3 in epoch 4"
    queries: pd.DataFrame
    is_other_run: bool = False


def require_validation(view: RunView) -> None:
    status = view.status
    if status.audit:
        empty_state("No validation", "An audit scores nothing. Review has the labels that its embeddings doubt.")
    if status.validation:
        return
    if status.own_loop:
        advice = "Pass validation= to watch, and call monitor.validate with those items' embeddings in each epoch."
    else:
        advice = "It holds no identity out. Start a run with a validation share above 0, or with validation data."
    empty_state("This run has no validation images", advice)


def chosen_outcome(view: RunView, epoch: int) -> tuple[Outcome, bool]:
    """And whether it is with distractors. Ends the page if the epoch was not scored."""
    wants_distractors = url.choice("gallery", GALLERIES) == "distractors"
    if wants_distractors and (outcome := read_outcome(view.run, epoch, with_distractors=True)):
        return outcome, True
    return read_outcome(view.run, epoch) or _explain_no_scores(view, epoch), False


def _explain_no_scores(view: RunView, epoch: int) -> NoReturn:
    if view.status.active and not view.status.epochs_done:
        empty_state("No scores yet", "This page fills in by itself with the first validation.")
    if view.status.own_loop:
        when = f"in epoch {epoch}" if epoch else "before its first epoch"
        empty_state("Not scored", f"Your loop did not call monitor.validate {when}.")
    if not epoch:
        empty_state("Not scored before training", "Runs begun in format 1 did not score the untrained model.")
    empty_state("Not scored", f"Epoch {epoch} had no validation image with a match to find.")


def summary(epoch: int, outcome: Outcome, with_distractors: bool) -> str:
    missed, scored = np.count_nonzero(~outcome.queries["hit"]), count_of(len(outcome.queries), "validation image")
    when = f"After epoch {epoch:,}" if epoch else "Before training"
    among = ", with training images searched too" * with_distractors
    return f"{when}, the model misses {f'{missed:,}' if missed else 'none'} of {scored}{among}."


def how_to_read(outcome: Outcome) -> str:
    if outcome.details is None:
        return "An image is missed when its closest match is another identity. Click a name for that identity."
    return (
        "Worst first: each image, its closest true match, and its top five with their similarity (1 is the same). "
        "Click a match to see the pair large, and to correct a label."
    )


def chosen_reference(view: RunView, epoch: int, with_distractors: bool) -> Reference | None:
    if name := url.text("with"):
        selection = read_selection(name)
        if selection.view is None:
            raise RunError(selection.problem[1])
        live.follow([selection.view])
        theirs = min(epoch, selection.view.status.epochs_done)
        queries = queries_of_other_run(view, selection.view, theirs, with_distractors=with_distractors)
        return Reference(f"in {name}" + f" (epoch {theirs})" * (theirs != epoch), queries, is_other_run=True)
    earlier = 0 if url.text("since") == UNTRAINED else epoch - 1
    outcome = read_outcome(view.run, earlier, with_distractors=with_distractors) if epoch else None
    return Reference(f"in epoch {earlier}" if earlier else "before training", outcome.queries) if outcome else None


def reference_menu(view: RunView) -> None:
    choices = {("", ""): "The epoch before", ("", UNTRAINED): "Before training"}
    choices |= {(name, ""): f"Run {name}" for name in read_selection(view.run.name).states if name != view.run.name}
    chosen = (url.text("with"), "" if url.text("with") or url.text("since") != UNTRAINED else UNTRAINED)
    rows = (
        link(
            "pm-choice",
            words,
            to={"with": key[0], "since": key[1], "page": None},
            aria_current=key == chosen and "true",
        )
        for key, words in choices.items()
    )
    clickable("reference", url.menu("Compared with", choices.get(chosen, f"Run {chosen[0]}"), rows), width="content")


def gallery_menu(view: RunView, epoch: int) -> None:
    if read_outcome(view.run, epoch, with_distractors=True) is None:
        return
    chosen = url.choice("gallery", GALLERIES)
    rows = (
        link("pm-choice", words, to={"gallery": key, "page": None}, aria_current=key == chosen and "true")
        for key, words in GALLERIES.items()
    )
    clickable("gallery-menu", url.menu("Gallery", GALLERIES[chosen].partition(":")[0], rows), width="content")


def choose_list(outcome: Outcome, changed: pd.DataFrame, reference: Reference | None) -> np.ndarray:
    """A mask of the queries."""
    of_runs = bool(reference and reference.is_other_run)
    lists = {
        "missed": ("Missed", ~outcome.queries["hit"]),
        "fixed": ("Only right here" if of_runs else "Fixed", changed["fixed"]),
        "broken": ("Only missed here" if of_runs else "Newly missed", changed["broken"]),
        "changed": ("Differ" if of_runs else "Changed", changed.any(axis=1)),
    }
    counted = {
        key: f"{words} ({mask.sum():,})" if reference or key == "missed" else words
        for key, (words, mask) in lists.items()
    }
    chosen = url.switch("Show", "show", counted | {"all": "All"}, resets=_RESETS, tip=tooltip(_LISTS_HELP))
    return lists[chosen][1].to_numpy(copy=True) if chosen in lists else np.ones(len(outcome.queries), bool)


def identity_filter(view: RunView, outcome: Outcome) -> np.ndarray:
    """A mask of the queries: those of the identity typed, and of the two confused identities chosen."""
    images = view.images
    identities = images["identity"].take(outcome.queries.index)
    misses = (~outcome.queries["hit"]).groupby(identities).sum().sort_values(ascending=False, kind="stable")
    offered = {name: f"{count:,} missed" for name, count in misses.head(MOST_NAMES_OFFERED).items()}
    name = url.search("Identity", "name", (*_RESETS, "between"), offered)
    keep = named(identities, name) if name else np.ones(len(identities), bool)
    between = url.numbers("between", 2)
    if outcome.details is None or between is None or max(between) >= len(images):
        return keep
    first, second = (images["identity"][image] or "unknown" for image in between)
    show_all = link("pm-button", "Show all", to={"between": None, "page": None})
    clickable("between", tag("p.pm-between", f"Only the misses between “{first}” and “{second}”.", show_all))
    wanted = identity_pairs(np.array(between[:1]), np.array(between[1:]), images)
    return keep & (identity_pairs(outcome.details["image"], outcome.details["nearest"][:, 0], images) == wanted)
