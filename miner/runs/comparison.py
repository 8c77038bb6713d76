"""How two runs' validation scores differ, and how sure that is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.runs.history import read_results
from miner.runs.run import Run, RunError
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images

_RESAMPLES = 2000
_IMAGE = ["path", "x0", "y0"]  # a photo of two animals has two boxes


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    epoch: int
    scores: tuple[float, float]  # precision@1 on the images that both validate on
    interval: tuple[float, float]  # 95%, of the first score minus the second
    identities: int
    same_validation: bool

    def sentence(self) -> str:
        (first, second), (low, high) = self.names, self.interval
        if low > 0 or high < 0:
            verdict = f"{first} is {'ahead of' if low > 0 else 'behind'} {second}"
        else:
            verdict = f"there is no clear difference between {first} and {second}"
        return (
            f"After epoch {self.epoch}, {verdict}: precision@1 is {self.scores[0]:.3f} against {self.scores[1]:.3f}, "
            f"a difference of {self.scores[0] - self.scores[1]:+.3f} (95% interval {low:+.3f} to {high:+.3f}, over "
            f"{self.identities:,} shared validation identities; another seed would add its own spread)."
            + ("" if self.same_validation else " Their validation sets differ, so one may have the easier task.")
        )


def compare(first: Run, second: Run) -> Comparison:
    """At the last epoch that both have finished. Identities are resampled whole, as their images go together."""
    epoch = min(read_status(run).epochs_done for run in (first, second))
    if not epoch:
        raise RunError("The two runs have not both finished an epoch yet.")
    ours, theirs = (_hits(run, epoch) for run in (first, second))
    shared = ours.merge(theirs, on=_IMAGE, suffixes=("", "_second"))
    totals = shared.assign(lead=shared["hit"] - shared["hit_second"]).groupby("identity")["lead"].agg(["sum", "size"])
    if len(totals) < 2:
        raise RunError(f"{first.name} and {second.name} share fewer than two validation identities.")
    rng = np.random.default_rng(0)
    sums, sizes = totals.to_numpy().T
    draws = (rng.integers(len(totals), size=len(totals)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    scores = float(shared["hit"].mean()), float(shared["hit_second"].mean())
    same = len(shared) == len(ours) == len(theirs)
    return Comparison((first.name, second.name), epoch, scores, (float(low), float(high)), len(totals), same)


def _hits(run: Run, epoch: int) -> pd.DataFrame:
    results = read_results(run, epoch)
    if results is None or (results["hit"] < 0).all():
        raise RunError(f"{run.name} has no validation scores by image.")
    images = read_labelled_images(run).assign(hit=results["hit"].astype(int))
    return images.loc[images["hit"] >= 0, [*_IMAGE, "identity", "hit"]]
