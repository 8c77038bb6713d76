"""Whether mining helps a run, in a sentence, with the figures behind it."""

from typing import NamedTuple

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.mining.benefit import NEGLIGIBLE_SHARE, Benefit, estimate_benefit
from miner.runs.settings import read_settings

_USUAL_BATCH_SIZE = 128  # a user's own loop does not record its own


class Judgement(NamedTuple):
    sentence: str
    evidence: str


def judge_mining(view: RunView) -> Judgement | None:
    """None until an epoch has been mined on a trained model's refresh."""
    epoch = _epoch_to_judge(view.epochs.head(view.epoch))
    if epoch is None:
        return None
    batch_size = None if view.status.own_loop else read_settings(view.run.settings_file).batch_size
    batch_size = batch_size or _USUAL_BATCH_SIZE
    impostors = view.refreshes.at[epoch["refresh"], "different_counts"]
    benefit = estimate_benefit(epoch["matching_counts"], epoch["different_counts"], impostors, batch_size)
    return describe_benefit(benefit, int(str(epoch.name)), epoch["hardness"], batch_size)


def describe_benefit(benefit: Benefit, epoch: int, hardness: float, batch_size: int) -> Judgement:
    evidence = (
        f"Even a batch of {batch_size} random images holds some look-alikes, so mining must beat the hardest of those. "
        f"An image's mined partner looked more like it than its true match did {benefit.mined:.1%} of the time, and "
        f"the hardest in a random batch {benefit.random:.1%}. This is of epoch {epoch}, the refresh nearest to half "
        "way: at the start all pairs are hard, and at the end none is. These are training images: a control run on "
        "Compare measures the gain on new identities."
    )
    if benefit.helps:
        # Nothing that a run records tells whether new identities will gain, so the sentence does not promise it.
        sentence = (
            "Mining is helping with look-alikes that random batches miss, "
            "which pays only if new identities are confused in the same ways."
        )
    elif max(benefit.mined, benefit.random) < NEGLIGIBLE_SHARE and hardness < 1:
        sentence = "Mining adds little here: the model already tells nearly all of these pairs apart."
    elif hardness < 1:
        sentence = f"Mining adds little at a hardness of {hardness:g}, and may add more at 1."
    elif benefit.mined < NEGLIGIBLE_SHARE:
        sentence = "Mining adds little on this data, as the model already tells the training images apart."
    else:
        sentence = "Mining adds little on this data so far: random batches already hold many of its look-alikes."
    return Judgement(sentence, evidence)


def _epoch_to_judge(epochs: pd.DataFrame) -> pd.Series | None:
    """The one nearest to half way, as in the benchmark. Early on all impostors are hard, and at the end none is.

    It must have been mined on its refresh's own costs, as only a refresh counts all different pairs.
    """
    first_of_refresh = epochs["refresh"].diff() > 0
    usable = epochs[first_of_refresh & (epochs["mode"] == "lap") & (epochs["source"] == "pass")]
    return usable.iloc[abs(usable.index - 1 - len(epochs) / 2).argmin()] if len(usable) else None
