"""Whether training on the mined pairs pushed them apart, and the stubborn pairs that it never did."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.mining.arrays import slices
from miner.runs.history import read_epochs, read_pairs, read_refreshes
from miner.runs.run import Run
from miner.runs.snapshots import kept_snapshots, read_snapshot
from miner.runs.verdicts import read_verdicts

RECENT_EPOCHS = 20
_PAIRS_AT_ONCE = 512  # their rows stay in the cache
_FEWEST_EPOCHS = 3  # in which a stubborn pair was mined
_MOST_FALL = 0.1  # of a stubborn pair's similarity, over the run


@dataclass(frozen=True)
class MiningEffect:
    """An epoch's different pairs, at the refreshes before and after it. Similarities are cosines."""

    refresh_before: int
    refresh_after: int
    pairs: pd.DataFrame  # image ids `a` and `b`, hardest first, with their similarity `before` and `after`
    pushed_apart: float  # the share whose similarity fell
    pushed_apart_at_random: float  # the same for the same images, paired at random: what training does anyway


def mining_effect(run: Run, images: pd.DataFrame, epoch: int) -> MiningEffect | None:
    """None until a refresh has followed the epoch, or if the run has kept no embeddings from both sides of it."""
    first_epochs = read_refreshes(run)["first_epoch"]
    kept = first_epochs[first_epochs.index.isin(kept_snapshots(run))]
    earlier, later = kept.index[kept <= epoch], kept.index[kept > epoch]
    if earlier.empty or later.empty or epoch not in read_epochs(run).index:
        return None
    before, after = _embeddings(run, earlier[-1]), _embeddings(run, later[0])
    if before is None or after is None:
        return None
    pairs = read_pairs(run, epoch, "different")[["a", "b"]]
    a, b = pairs["a"].to_numpy(), pairs["b"].to_numpy()
    pairs = pairs.assign(before=_cosines(before, a, b), after=_cosines(after, a, b))
    shuffled, identities = np.random.default_rng(0).permutation(b), _identity_codes(images)
    fell = (_cosines(after, a, shuffled) < _cosines(before, a, shuffled))[identities[a] != identities[shuffled]]
    pushed_apart = float((pairs["after"] < pairs["before"]).mean())
    return MiningEffect(int(earlier[-1]), int(later[0]), pairs, pushed_apart, float(fell.sum() / max(len(fell), 1)))


def mined_identities(run: Run, images: pd.DataFrame) -> pd.DataFrame:
    """The pairs of identities that the recent mined epochs paired, indexed by their codes in `images`, lower first.

    Pairs are counted by identity, as the miner avoids pairing the same two images twice between refreshes. `times`
    counts the pairs of images and `epochs` the epochs with any, `of_epochs` in all. `share` is 1 if the smaller
    identity had no other partner. `a` and `b` are the hardest two images of the latest such epoch.
    """
    epochs = read_epochs(run)
    recent = epochs.index[epochs["mode"] == "lap"][-RECENT_EPOCHS:][::-1]
    mined = [read_pairs(run, epoch, "different")[["a", "b"]].assign(epoch=epoch) for epoch in recent]
    pairs = pd.concat([pd.DataFrame(columns=["a", "b", "epoch"], dtype=int), *mined], ignore_index=True)
    identities = _identity_codes(images)
    pairs["first"], pairs["second"] = np.sort([identities[pairs["a"]], identities[pairs["b"]]], axis=0)
    pairs = pairs[(pairs["first"] >= 0) & (pairs["first"] != pairs["second"])]
    table = pairs.groupby(["first", "second"]).agg(
        a=("a", "first"), b=("b", "first"), times=("epoch", "size"), epochs=("epoch", "nunique")
    )
    sizes = np.bincount(identities + 1)[1:]
    smaller = np.minimum(sizes[identities[table["a"]]], sizes[identities[table["b"]]])
    return table.assign(of_epochs=len(recent), share=table["times"] / (2 * smaller * len(recent)))  # as A and as B


def stubborn_pairs(run: Run, images: pd.DataFrame) -> pd.DataFrame:
    """Identities that most recent epochs mined together, and that are still about as similar as matching images.

    Most similar first, without those that a verdict has settled. The columns are `mined_identities`' and the mean
    similarity of the two identities' images, `first` once training had begun and `latest`.
    """
    kept = kept_snapshots(run)
    mined, identities = mined_identities(run, images), _identity_codes(images)
    different = {tuple(sorted(identities[[v.a, v.b]])) for v in read_verdicts(run) if v.kind == "different"}
    mined = mined[~mined.index.isin(list(different))].reset_index(drop=True)
    first, latest = (_embeddings(run, kept[1]), _embeddings(run, kept[-1])) if len(kept) > 2 else (None, None)
    if first is None or latest is None or mined.empty:
        return mined.assign(first=0.0, latest=0.0).iloc[:0]
    a, b = identities[mined["a"]], identities[mined["b"]]
    centres = _centres(latest, identities)
    mined = mined.assign(first=_cosines(_centres(first, identities), a, b), latest=_cosines(centres, a, b))
    sizes = np.bincount(identities + 1)[1:][trained := np.unique([a, b])]
    # Of a centre's squared length, 1 / size comes from each image's similarity to itself.
    matching = np.median((sizes * (centres[trained] ** 2).sum(axis=1) - 1) / (sizes - 1).clip(1))
    halfway = (matching + np.average(mined["latest"], weights=mined["times"])) / 2
    again_and_again = mined["epochs"] >= np.maximum(_FEWEST_EPOCHS, mined["of_epochs"] / 2)
    unmoved = (mined["latest"] > halfway) & (mined["first"] - mined["latest"] < _MOST_FALL)
    return mined[again_and_again & unmoved].sort_values("latest", ascending=False, ignore_index=True)


def _identity_codes(images: pd.DataFrame) -> np.ndarray:
    """As `pd.factorize` numbers the identities, but -1 for unknown and excluded images."""
    named = (images["identity"] != "") & (images["role"] != "excluded")
    return np.where(named, pd.factorize(images["identity"])[0], -1)


def _embeddings(run: Run, refresh: int) -> np.ndarray | None:
    snapshot = read_snapshot(run, refresh)
    return snapshot.embeddings.astype(np.float32) if snapshot and snapshot.embeddings.size else None


def _centres(embeddings: np.ndarray, identities: np.ndarray) -> np.ndarray:
    """The product of two of them is the mean similarity of the two identities' images."""
    return pd.DataFrame(embeddings).groupby(identities).mean().reindex(range(identities.max() + 1)).to_numpy()


def _cosines(points: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    cosines = np.empty(len(a), points.dtype)
    for part in slices(len(a), _PAIRS_AT_ONCE):
        cosines[part] = np.einsum("ij,ij->i", points[a[part]], points[b[part]])
    return cosines
