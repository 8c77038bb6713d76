"""How two runs' validation scores differ, how sure that is, and whether it shows that mining helped."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from miner.data.words import count_of, some_of
from miner.runs.history import read_epochs, read_results
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import read_verdicts
from miner.scoring.validation_task import read_validation_task

# Once both runs reach this precision@1, too few misses are left to tell them apart.
SATURATED = 0.95
# With fewer, one run comes out ahead on every identity by chance alone more than one time in twenty.
FEWEST_IDENTITIES = 6
_RESAMPLES, _RESAMPLES_AT_ONCE = 2000, 100
_MINING_SETTINGS = {"mode", "hardness", "solver", "solver_budget", "refresh_every"}
_INCIDENTAL_SETTINGS = {"minutes", "preview_size", "seed", "device", "disk_budget_mb", "val"}


class NoVerdictYet(RunError):
    """The two runs can be compared after more training."""


@dataclass(frozen=True)
class Comparison:
    names: tuple[str, str]
    epoch: int
    fork_epoch: int  # up to which they are one training; 0 if they never were
    metric: Literal["precision@1", "MAP@R"]
    scores: tuple[float, float]
    interval: tuple[float, float]  # 95%, of the first score minus the second
    identities: int
    mined_epochs: tuple[int, int]  # since the fork; the others had random pairs
    other_differences: tuple[str, ...] | None  # than how they mine; None where an own loop hides its settings

    @property
    def leader(self) -> int | None:
        """0 or 1, if that run is clearly ahead."""
        low, high = self.interval
        return None if low <= 0 <= high or self.identities < FEWEST_IDENTITIES else int(high < 0)

    def headline(self) -> str:
        first, second = self.names
        mined = [place for place in (0, 1) if self.mined_epochs[place]]
        is_control = len(mined) == 1 and not self.other_differences
        if self.identities < FEWEST_IDENTITIES:
            question = "whether mining helped" if is_control else f"whether {first} or {second} is better"
            return f"Validation has too few identities to tell {question}."
        if self.leader is None:
            tie = "Mining made no clear difference" if is_control else "There is no clear difference"
            return f"{tie} between {first} and {second}."
        standing = f"{first} is {'behind' if self.leader else 'ahead of'} {second}."
        return f"Mining {'helped' if self.leader in mined else 'hurt'}: {standing}" if is_control else standing

    def evidence(self) -> str:
        (first, second), (low, high) = self.scores, self.interval
        sentences = [
            f"After epoch {self.epoch}, {self.metric} is {first:.3f} against {second:.3f}, a difference of "
            f"{first - second:+.3f} (95% interval {low:+.3f} to {high:+.3f}, over {self.identities:,} validation "
            "identities; another seed would add its own spread)."
        ]
        if self.metric == "MAP@R":
            sentences.append(f"MAP@R is used because precision@1 is at least {SATURATED} in both.")
        elif min(self.scores) >= SATURATED:
            sentences.append("That is too near 1 to tell runs apart, and a run has no MAP@R by image to use instead.")
        return " ".join([*sentences, self._on_mining()])

    def sentence(self) -> str:
        return f"{self.headline()} {self.evidence()}"

    def _on_mining(self) -> str:
        span = count_of(self.epoch - self.fork_epoch, "epoch") + " since the fork" * bool(self.fork_epoch)
        if not any(self.mined_epochs):
            return f"Both had random pairs in the {span}, so this says nothing about mining."
        first, second = (f"{count:,}" if count else "none" for count in self.mined_epochs)
        counts = f"Of the {span}, {self.names[0]} mined {first} and {self.names[1]} mined {second}."
        if all(self.mined_epochs):
            return f"{counts} To see whether mining helps, compare with a control on random pairs."
        if self.other_differences is None:
            return f"{counts} This assumes that your loops are otherwise the same."
        if self.other_differences:
            return f"{counts} They also differ in {some_of(self.other_differences)}, so mining may not be the cause."
        return counts


def compare(first: Run, second: Run) -> Comparison:
    """At the last epoch that both have finished. Runs that are not scored on the same task are refused."""
    if first.folder.samefile(second.folder):
        raise RunError(f"Both are the run {first.name}. Give another to compare it with, such as a fork.")
    runs = first, second
    epoch = min(read_status(run).epochs_done for run in runs)
    if not epoch:
        raise NoVerdictYet(f"{_names_of(runs, epoch)} must finish an epoch first.")
    histories = [read_epochs(run).loc[:epoch] for run in runs]
    fork_epoch = shared_epochs(*histories)
    if fork_epoch == epoch:
        raise NoVerdictYet(
            f"The two runs are one training up to the fork after epoch {epoch}: "
            f"{_names_of(runs, epoch)} must train past it first."
        )
    versions = [int(history.at[epoch, "labels_version"]) for history in histories]
    ours, theirs = _paired_results(runs, versions, epoch)
    saturated = min(ours["hit"].mean(), theirs["hit"].mean()) >= SATURATED
    use_map = saturated and all(results["average_precision"].notna().all() for results in (ours, theirs))
    column = "average_precision" if use_map else "hit"
    leads = (ours[column] - theirs[column]).groupby(ours["identity"]).agg(["sum", "size"])
    if len(leads) < 2:
        raise RunError(f"{first.name} and {second.name} validate on fewer than two identities.")
    return Comparison(
        names=(first.name, second.name) if first.name != second.name else (str(first.folder), str(second.folder)),
        epoch=epoch,
        fork_epoch=fork_epoch,
        metric="MAP@R" if use_map else "precision@1",
        scores=(float(ours[column].mean()), float(theirs[column].mean())),
        interval=_interval(leads["sum"].to_numpy(), leads["size"].to_numpy()),
        identities=len(leads),
        mined_epochs=(_count_mined(histories[0], fork_epoch), _count_mined(histories[1], fork_epoch)),
        other_differences=_other_differences(runs, versions),
    )


def shared_epochs(first: pd.DataFrame, second: pd.DataFrame) -> int:
    """How many epochs two runs' `epochs` tables have from one training.

    A fork copies its source's rows, times included, so this also holds for a fork of a fork and for two siblings.
    """
    return int((first["finished_at"] == second["finished_at"].reindex(first.index)).sum())


def _names_of(runs: tuple[Run, Run], epochs_done: int) -> str:
    return " and ".join(run.name for run in runs if read_status(run).epochs_done <= epochs_done)


def _paired_results(runs: tuple[Run, Run], versions: list[int], epoch: int) -> list[pd.DataFrame]:
    """Each run's `identity`, `hit` and `average_precision`, with the same image in the same row."""
    tasks = [read_validation_task(run, version) for run, version in zip(runs, versions, strict=True)]
    tables = []
    for run, task in zip(runs, tasks, strict=True):
        results = read_results(run, epoch)
        if results is None or (results["hit"] < 0).all():
            raise RunError(f"{run.name} has no validation scores by image.")
        table = pd.DataFrame(results[task.queries.index]).reindex(columns=["hit", "average_precision"]).astype(float)
        tables.append(table.assign(identity=task.queries["identity"].to_numpy()))
    if difference := tasks[0].difference(tasks[1]):
        raise RunError(f"{runs[0].name} and {runs[1].name} cannot be compared: {difference}.")
    scored = (tables[0]["hit"] >= 0) & (tables[1]["hit"] >= 0)
    return [table[scored] for table in tables]


def _interval(leads: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """Of the mean lead per image. Identities are resampled whole, as their images go together."""
    from scipy.special import ndtr, stdtrit  # slow to import, though far less so than scipy.stats

    # A percentile interval is too narrow for few identities. This is Hesterberg's expanded one.
    count = len(leads)
    tail = ndtr(-np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.975))
    rng = np.random.default_rng(0)
    draws = (rng.integers(count, size=(_RESAMPLES_AT_ONCE, count)) for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE))
    low, high = np.quantile([leads[drawn].sum(axis=1) / sizes[drawn].sum(axis=1) for drawn in draws], [tail, 1 - tail])
    return float(low), float(high)


def _count_mined(epochs: pd.DataFrame, after: int) -> int:
    return int(((epochs["mode"] == "lap") & (epochs["hardness"] > 0)).loc[after + 1 :].sum())


def _other_differences(runs: tuple[Run, Run], versions: list[int]) -> tuple[str, ...] | None:
    if any(read_status(run).own_loop for run in runs):
        return None
    ours, theirs = (vars(read_settings(run.settings_file)) for run in runs)
    ignored = _MINING_SETTINGS | _INCIDENTAL_SETTINGS
    names = [name.replace("_", " ") for name in ours if ours[name] != theirs[name] and name not in ignored]
    corrections = [
        {(v.kind, v.a, v.b) for v in read_verdicts(run, version) if v.kind != "different"}
        for run, version in zip(runs, versions, strict=True)
    ]
    return (*names, *["label corrections"] * (corrections[0] != corrections[1]))
