"""python -m benchmarks.training.report [RESULTS.jsonl] prints the tables of docs/benchmarks.md, and draws its chart."""

import sys
from pathlib import Path

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from benchmarks.training.peers import PEERS
from benchmarks.training.plan import BY_IDENTITIES, PLAN, RESULTS
from benchmarks.training.tasks import TASKS
from benchmarks.training.trials import read_results
from miner.mining.benefit import Benefit

CHART = Path(__file__).parents[2] / "docs" / "images" / "gain.svg"
_COLOURS = {"random": "#8a8f98", "mined": "#1c6fd1"}


def scores_table(tests: pd.DataFrame) -> list[list[str]]:
    rows = [["Task", "Passes", "Method", "Seeds", "Precision@1", "MAP@R", "Errors against random"]]
    for comparison in PLAN:
        trials = _of(tests, comparison.task, comparison.passes)
        random_errors = trials.loc[trials["family"] == "random", "errors"].mean()
        heading = [TASKS[comparison.task].title, str(comparison.passes)]
        for method in comparison.seeds:
            for label, own in trials[trials["family"] == method].groupby("label", sort=False):
                spread = f" ± {own['precision_at_1'].std():.4f}" if len(own) > 1 else ""
                ratio = f"{own['errors'].mean() / random_errors:.2f}" if random_errors > 0 else ""
                scores = [f"{own['precision_at_1'].mean():.4f}{spread}", f"{own['map_at_r'].mean():.3f}", ratio]
                rows.append([*heading, str(label), str(len(own)), *scores])
                heading = ["", ""]
    return rows


def tuning_table(tuning: pd.DataFrame) -> list[list[str]]:
    rows = [["Tuned on", "Each peer at its best", "Settings tried", "Its precision@1"]]
    for (task, _), trials in tuning.groupby(["task", "method"], sort=False):
        best = trials.loc[trials["precision_at_1"].idxmax()]
        rows.append([TASKS[str(task)].title, best["label"], str(len(trials)), f"{best['precision_at_1']:.3f}"])
    return rows


def benefit_table(tests: pd.DataFrame) -> list[list[str]]:
    rows = [["Task", "Mined", "Random batch", "The pages say", "Errors against random"]]
    for comparison in PLAN:
        trials = _of(tests, comparison.task, comparison.passes)
        mined, random = (trials[trials["family"] == method] for method in ("mined", "random"))
        if len(mined) and len(random):
            benefit = Benefit(mined["confused_mined"].mean(), mined["confused_random"].mean())
            ratio = f"{mined['errors'].mean() / random['errors'].mean():.2f}" if random["errors"].any() else ""
            verdict = "Helping" if benefit.helps else "Adds little"
            rows.append([TASKS[comparison.task].title, *(f"{share:.1%}" for share in benefit), verdict, ratio])
    return rows


def draw_chart(tests: pd.DataFrame, file: Path) -> None:
    trials = pd.concat(
        _of(tests, each.task, each.passes).assign(identities=TASKS[each.task].identities) for each in BY_IDENTITIES
    )
    errors = 100 * trials.pivot_table("errors", "identities", "family")[list(_COLOURS)].dropna()
    figure = Figure((6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for method, colour in _COLOURS.items():
        axes.loglog(errors[method], "o-", color=colour, label=f"{method.capitalize()} pairs")
    for identities, row in errors.iterrows():
        change = f"{row['mined'] / row['random'] - 1:+.0%}"
        place = {"xytext": (-6, -14), "textcoords": "offset points", "ha": "center"}
        axes.annotate(change, (identities, row["mined"]), color=_COLOURS["mined"], **place)
    levels = [1, 2, 5, 10, 20, 50]
    axes.set_xticks(errors.index, [f"{count:,}" for count in errors.index])
    axes.set_yticks(levels, [f"{level}%" for level in levels])
    axes.minorticks_off()
    axes.set(xlabel="Hangul syllables trained on", ylabel="Errors on 3,000 unseen syllables")
    axes.set_ylim(0.6 * errors.min(axis=None), 1.3 * errors.max(axis=None))
    axes.margins(x=0.08)
    axes.grid(axis="y", color="#e6e8eb")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    with rc_context({"svg.hashsalt": "", "svg.fonttype": "none"}):  # the same results give the same small file
        figure.savefig(file, metadata={"Date": None} if file.suffix == ".svg" else None)


def _label(method: str, options: dict[str, object]) -> str:
    return ", ".join([method, *(f"{name} {value}" for name, value in options.items())])


def _of(tests: pd.DataFrame, task: str, passes: int) -> pd.DataFrame:
    return tests[(tests["task"] == task) & (tests["passes"] == passes)]


def main(file: Path = RESULTS) -> None:
    results = pd.DataFrame(read_results(file))
    families = {name: peer.family for name, peer in PEERS.items()}
    results = results.assign(errors=1 - results["precision_at_1"], family=results["method"].replace(families))
    results["label"] = list(map(_label, results["method"], results["options"], strict=True))
    tests, tuning = (results[results["scored_on"] == split] for split in ("test", "val"))
    for heading, *rows in (scores_table(tests), tuning_table(tuning), benefit_table(tests)):
        print(*(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows)), sep="\n", end="\n\n")
    draw_chart(tests, CHART)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
