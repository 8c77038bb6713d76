"""What validation got right and wrong after an epoch, image by image."""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd

from miner.dashboard.queries.run_view import RunView, labelled_images
from miner.runs.history import read_results, read_validation
from miner.runs.run import Run, RunError
from miner.scoring.comparison import shared_epochs
from miner.scoring.intervals import share_interval
from miner.scoring.protocols import Matches, validation_protocol
from miner.scoring.validation_task import read_validation_task

# The smallest identity of each class of sizes.
_SIZE_CLASSES = np.array([1, 3, 5, 9, 17, 33, 65])
_MOST_INTERVALS = 32


@dataclass(frozen=True, eq=False)
class Outcome:
    """Of one scoring. Format 1 kept only whether each query was a hit."""

    queries: pd.DataFrame  # by image id: `hit`, and `rank`, which is NaN in format 1
    details: np.ndarray | None  # `arrays.VALIDATION`, in the same order

    def worst_first(self) -> np.ndarray:
        """Positions in `queries`: by rank, and then by how far the true match is behind the best one."""
        if self.details is None:
            return np.argsort(self.queries["hit"].to_numpy(), kind="stable")
        behind = self.details["similarities"][:, 0].astype(float) - self.details["match_similarity"]
        return np.lexsort((-behind, -self.details["rank"]))


def scored_epoch(view: RunView) -> int:
    """The pinned epoch, which here may be 0, or else the newest finished one."""
    done = view.status.epochs_done
    return done if view.pinned is None else min(view.pinned, done)


def as_scored(view: RunView, epoch: int) -> RunView:
    """With the labels that the epoch was scored on. The untrained model shares those of the first epoch."""
    return replace(view, pinned=max(epoch, 1))


def read_outcome(run: Run, epoch: int, *, with_distractors: bool = False) -> Outcome | None:
    """None where the run did not score so."""
    if (details := read_validation(run, epoch, with_distractors=with_distractors)) is not None:
        ranks = details["rank"].astype(float)
        return Outcome(pd.DataFrame({"hit": ranks == 1, "rank": ranks}, details["image"].astype(int)), details)
    results = None if with_distractors else read_results(run, epoch)
    if results is None or not len(scored := np.flatnonzero(results["hit"] >= 0)):
        return None
    return Outcome(pd.DataFrame({"hit": results["hit"][scored] == 1, "rank": np.nan}, scored), None)


def queries_of_other_run(view: RunView, other: RunView, epoch: int, *, with_distractors: bool) -> pd.DataFrame:
    """Its `Outcome.queries` after `epoch`, by our image ids. Runs that are not scored on the same task are refused."""
    shared = shared_epochs(view.epochs, other.epochs)
    if shared and view.epoch <= shared:
        raise RunError(f"They are one training up to the fork after epoch {shared}. Only later epochs can differ.")
    if shared and epoch <= shared:
        raise RunError(f"{other.run.name} has not trained past the fork after epoch {shared} yet.")
    if (outcome := read_outcome(other.run, epoch, with_distractors=with_distractors)) is None:
        which = "scores with distractors" if with_distractors else "validation scores by image"
        raise RunError(f"{other.run.name} has no {which} for epoch {epoch}.")
    ours, theirs = (read_validation_task(each.run, each.labels_version) for each in (view, as_scored(other, epoch)))
    if difference := ours.difference(theirs):
        raise RunError(f"{view.run.name} and {other.run.name} cannot be compared: {difference}.")
    return outcome.queries.reindex(theirs.queries.index).set_axis(ours.queries.index).dropna(subset="hit")


def changes(queries: pd.DataFrame, reference: pd.DataFrame | None) -> pd.DataFrame:
    """For each query, whether it is `fixed` or `broken` since the reference. One that it did not score is neither."""
    before = (queries if reference is None else reference)["hit"].astype(float).reindex(queries.index)
    return pd.DataFrame({"fixed": queries["hit"] & (before == 0), "broken": ~queries["hit"] & (before == 1)})


def top_k(ranks: pd.Series, most: int) -> pd.Series:
    """For each k from 1, the share of queries with a true match among their first k."""
    ks = np.arange(1, most + 1)
    return pd.Series(np.searchsorted(np.sort(ranks), ks, side="right") / len(ranks), ks)


def precision_interval(queries: pd.DataFrame, images: pd.DataFrame) -> tuple[float, float]:
    return share_interval(queries["hit"].to_numpy(), images["code"].to_numpy()[queries.index.to_numpy()])


def scores_by(groups: pd.Series, queries: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """A row for each of `groups`, which has a value for every image of the run."""
    rows = {
        group: {
            "images": len(members),
            "identities": images["code"][members.index].nunique(),
            "precision": members["hit"].mean(),
            "interval": precision_interval(members, images),
            "top_5": (members["rank"] <= 5).mean() if members["rank"].notna().all() else np.nan,
        }
        for group, members in queries.groupby(groups[queries.index], observed=True)
    }
    return pd.DataFrame.from_dict(rows, orient="index")


def size_classes(images: pd.DataFrame) -> pd.Series:
    """How many images each image's identity has in the run, as an ordered class such as "3 to 4"."""
    codes = images["code"].to_numpy()
    sizes = np.bincount(codes, ~images["role"].isin(["excluded", "unused"]))[codes]
    names = [f"{low} to {high - 1}" for low, high in pairwise(_SIZE_CLASSES[1:])]
    classes = pd.cut(sizes, [*_SIZE_CLASSES, np.inf], right=False, labels=["2", *names, f"{_SIZE_CLASSES[-1]} or more"])
    return pd.Series(classes, images.index)


def confused_pairs(details: np.ndarray, images: pd.DataFrame) -> pd.DataFrame:
    """The pairs of identities between which misses went, either way, the most first.

    Each has its `count` of misses, and the most `similar` of them: the query `a`, and its best match `b`.
    """
    missed = details[details["rank"] > 1]
    pairs = pd.DataFrame(
        {"a": missed["image"], "b": missed["nearest"][:, 0], "similarity": missed["similarities"][:, 0]}
    )
    pairs = pairs.astype({"similarity": float}).sort_values("similarity", ascending=False, kind="stable")
    by_pair = pairs.groupby(identity_pairs(pairs["a"].to_numpy(), pairs["b"].to_numpy(), images), sort=False)
    return by_pair.first().assign(count=by_pair.size()).sort_values("count", ascending=False, kind="stable")


def identity_pairs(a: np.ndarray, b: np.ndarray, images: pd.DataFrame) -> np.ndarray:
    """One number for each pair of images, which is the same for the same two identities in either order."""
    codes = images["code"].to_numpy(np.int64)
    return np.minimum(codes[a], codes[b]) << 32 | np.maximum(codes[a], codes[b])


def precision_intervals(view: RunView) -> pd.DataFrame:
    """The `low` and `high` end of precision@1's interval, at scored epochs spread over the run and at the newest."""
    finished = view.finished_epochs["finished_at"]
    stride = 2 ** (len(finished) // _MOST_INTERVALS).bit_length()  # so that most stay the same as the run grows
    images = as_scored(view, len(finished)).images
    intervals = {}
    for epoch in sorted({*range(0, len(finished), stride), len(finished)}):
        key = view.run, view.status.uid, epoch, finished.get(epoch, view.status.events)
        if (queries := _hits(*key)) is not None:
            intervals[epoch] = precision_interval(queries, images)
    return pd.DataFrame.from_dict(intervals, orient="index", columns=["low", "high"])


@lru_cache(maxsize=4 * _MOST_INTERVALS)
def _hits(run: Run, uid: str, epoch: int, written: float) -> pd.DataFrame | None:
    try:
        outcome = read_outcome(run, epoch)
    except RunError:  # a damaged file leaves a gap, and the mistakes page names it
        return None
    return outcome and outcome.queries[["hit"]]


def chance_level(view: RunView) -> float:
    """The precision@1 of guessing, under the labels of the view's epoch. NaN without validation images."""
    return _chance(view.run, view.status.uid, view.labels_version)


@lru_cache(maxsize=8)
def _chance(run: Run, uid: str, labels_version: int) -> float:
    images = labelled_images(run, uid, labels_version, True)
    matches = Matches(images, validation_protocol(images))
    return matches.chance if len(matches.queries) else np.nan
