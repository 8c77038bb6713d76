"""One sentence on whether mining helps a run."""

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.mining.benefit import NEGLIGIBLE_SHARE, Benefit, estimate_benefit
from miner.runs.settings import read_settings

_USUAL_BATCH_SIZE = 128  # a user's own loop does not record its own


def benefit_sentence(view: RunView) -> str | None:
    """None until an epoch has been mined on a trained model's refresh."""
    epoch = _epoch_to_judge(view.epochs.head(view.epoch))
    if epoch is None:
        return None
    batch_size = None if view.status.own_loop else read_settings(view.run.settings_file).batch_size
    batch_size = batch_size or _USUAL_BATCH_SIZE
    impostors = view.refreshes.at[epoch["refresh"], "different_counts"]
    benefit = estimate_benefit(epoch["matching_counts"], epoch["different_counts"], impostors, batch_size)
    return describe_benefit(benefit, int(str(epoch.name)), epoch["hardness"], batch_size)


def describe_benefit(benefit: Benefit, epoch: int, hardness: float, batch_size: int) -> str:
    evidence = (
        f"in epoch {epoch}, a mined impostor was closer than a true match {benefit.mined:.1%} of the time, "
        f"against {benefit.random:.1%} for the hardest in a random batch of {batch_size}."
    )
    if benefit.helps:
        return f"Mining is helping, as it finds look-alikes that random batches miss: {evidence}"
    if hardness < 1:
        return f"Mining adds little at a hardness of {hardness:g}, and may add more at 1: {evidence}"
    if benefit.mined < NEGLIGIBLE_SHARE:
        return f"Mining adds little on this data, as the model already tells the training images apart: {evidence}"
    return f"Mining adds little on this data so far, as random batches hold impostors nearly as hard: {evidence}"


def _epoch_to_judge(epochs: pd.DataFrame) -> pd.Series | None:
    """The one nearest to half way, as in the benchmark. Early on all impostors are hard, and at the end none is.

    It must have been mined on its refresh's own costs, as only a refresh counts all different pairs.
    """
    first_of_refresh = epochs["refresh"].diff() > 0
    usable = epochs[first_of_refresh & (epochs["mode"] == "lap") & (epochs["source"] == "pass")]
    return usable.iloc[abs(usable.index - 1 - len(epochs) / 2).argmin()] if len(usable) else None
