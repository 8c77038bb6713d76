"""Lists of pairs, as frames of image ids `a` and `b` with their `cost`, and what is known of each pair."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from miner.dashboard.queries.costs import RefreshCosts
from miner.dashboard.queries.run_view import RunView
from miner.mining.arrays import spread_evenly
from miner.mining.costs import METRICS, pair_costs
from miner.runs.history import read_pairs, read_partners
from miner.runs.partners import partners_by_epoch
from miner.runs.run import Run, RunError
from miner.runs.snapshots import kept_snapshots, read_embedding_rows

SNAPSHOTS_TRACED = 40

_matrix_lists: WeakKeyDictionary[RefreshCosts, pd.DataFrame] = WeakKeyDictionary()


@dataclass(frozen=True)
class Filters:
    identity: str = ""
    file: str = ""
    lowest_cost: float | None = None
    highest_cost: float | None = None


def list_pairs(view: RunView, which: str) -> pd.DataFrame | None:
    """The epoch's `different` or `matching` pairs, or the `matrix`'s closest: hardest first, and mirrored ones once.

    None where the run does not have them.
    """
    if which != "matrix":
        return _without_mirrors(read_pairs(view.run, view.epoch, which)) if view.epoch else None
    if (costs := view.costs) is None:
        return None
    if costs not in _matrix_lists:
        _matrix_lists[costs] = _without_mirrors(costs.nearest_pairs)
    return _matrix_lists[costs]


def filter_pairs(pairs: pd.DataFrame, images: pd.DataFrame, filters: Filters) -> pd.DataFrame:
    """The pairs within the costs, and with the texts in either image's names."""
    keep = np.ones(len(pairs), bool)
    if filters.lowest_cost is not None:
        keep &= pairs["cost"].to_numpy() >= filters.lowest_cost
    if filters.highest_cost is not None:
        keep &= pairs["cost"].to_numpy() <= filters.highest_cost
    for column, text in (("identity", filters.identity), ("path", filters.file)):
        if text:
            found = named(images[column], text)
            keep &= found[pairs["a"]] | found[pairs["b"]]
    return pairs if keep.all() else pairs[keep]


def named(names: pd.Series, text: str) -> np.ndarray:
    """Which names hold `text`, in any case. A whole name matches only itself."""
    found = (names == text).to_numpy()
    return found if found.any() else names.str.contains(text.strip(), case=False, regex=False).to_numpy()


def epochs_chosen(view: RunView, kind: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(epochs, pairs) bool: whether each epoch so far trained on a[k] with b[k], either way round."""
    partners = partners_by_epoch(view.run, view.status, kind, np.concatenate([a, b]), len(view.images))
    return (partners[:, : len(a)] == b) | (partners[:, len(a) :] == a)


def with_facts(view: RunView, pairs: pd.DataFrame, kind: str, *, as_in_matrix: bool = False) -> pd.DataFrame:
    """A few pairs of one kind, with the impostors `closer` to `a` than `b` is, and the `times` chosen so far.

    `closer` is counted in the matrix. It is -1 beside a cost `from_batches`, which it could contradict.
    """
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    from_batches = view.mined_on_newer_costs and not as_in_matrix
    costs = None if from_batches else view.costs
    closer = costs.impostors_closer(a, b) if costs else -1
    times = epochs_chosen(view, kind, a, b)[: view.epoch].sum(axis=0)
    return pairs.assign(kind=kind, closer=closer, from_batches=from_batches, times=times)


def one_pair(view: RunView, a: int, b: int, *, as_in_matrix: bool = False) -> pd.DataFrame:
    """Any two images as a pair `with_facts`. Its cost is NaN if the run cannot tell it.

    A pair that the epoch chose has its cost as mined, which can be newer than the matrix, unless `as_in_matrix`.
    """
    identities = view.images["identity"]
    kind = "matching" if identities[a] and identities[a] == identities[b] else "different"
    as_mined = view.epoch and not (as_in_matrix and view.mined_on_newer_costs)
    cost = _cost_as_chosen(view.run, view.epoch, kind, a, b) if as_mined else np.nan
    from_matrix = bool(np.isnan(cost))
    if from_matrix and (costs := view.costs):
        if costs.exact:
            cost = pair_costs(costs.snapshot.embeddings, np.array([a]), np.array([b]), costs.metric)[0]
        elif kind == "different":
            cost = costs.block(np.array([a]), np.array([b]))[0, 0]
    return with_facts(view, pd.DataFrame({"a": [a], "b": [b], "cost": [cost]}), kind, as_in_matrix=from_matrix)


def cost_history(view: RunView, kind: str, a: int, b: int) -> tuple[pd.Series, pd.Series]:
    """A pair's cost by epoch: at the refreshes whose snapshots are kept, and where it was chosen."""
    kept = [refresh for refresh in kept_snapshots(view.run)[::-1] if refresh in view.refreshes.index]
    at_refreshes = {}
    for place in spread_evenly(len(kept), SNAPSHOTS_TRACED) if view.status.metric in METRICS else ():
        try:
            rows = read_embedding_rows(view.run, kept[place], [a, b])
        except RunError:  # thinned just now, or damaged: the other refreshes still tell the story
            continue
        first_epoch = view.refreshes.at[kept[place], "first_epoch"]
        at_refreshes[first_epoch] = pair_costs(rows, np.array([0]), np.array([1]), view.status.metric)[0]
    chosen = np.flatnonzero(epochs_chosen(view, kind, np.array([a]), np.array([b]))) + 1
    traced = chosen[spread_evenly(len(chosen), SNAPSHOTS_TRACED)]
    as_chosen = {epoch: _cost_as_chosen(view.run, epoch, kind, a, b) for epoch in traced}
    return pd.Series(at_refreshes, dtype=float).sort_index(), pd.Series(as_chosen, dtype=float)


def confusions(view: RunView, members: np.ndarray) -> pd.DataFrame:
    """The identities among the nearest impostors of `members`: each one's hardest pair, and its `count` of them."""
    costs = view.costs
    if costs is None:
        return pd.DataFrame(columns=["a", "b", "cost", "count"])
    near = costs.nearest_pairs[np.isin(costs.nearest_pairs["a"], members)]
    by_identity = near.groupby(costs.codes[near["b"]])
    return by_identity.first().assign(count=by_identity.size()).sort_values(["count", "cost"], ascending=[False, True])


def _without_mirrors(pairs: pd.DataFrame) -> pd.DataFrame:
    a, b = pairs["a"].to_numpy(np.int64), pairs["b"].to_numpy(np.int64)
    return pairs[~pd.Index(np.minimum(a, b) << 32 | np.maximum(a, b)).duplicated()]


def _cost_as_chosen(run: Run, epoch: int, kind: str, a: int, b: int) -> float:
    partners = read_partners(run, epoch)
    return next((partners[f"{kind}_cost"][x] for x, y in ((a, b), (b, a)) if partners[kind][x] == y), np.nan)
