"""How well `suspects` finds planted label errors, beside cleanlab, and what fixing them does to precision@1.

python -m benchmarks.suspects WORK_FOLDER [--data FOLDER] [--seeds 3 4] [--cleanlab] [--fix UNSEEN] [TRAIN_FLAGS]
python -m benchmarks.suspects WORK_FOLDER --clean [--data FOLDER] [TRAIN_FLAGS]

It plants errors in a folder of identity folders, or else in fresh draws of the demo. Where those folders are grouped,
as Omniglot's are by alphabet, split identities are counted again without the suspects that span two groups. --fix
trains again with the errors that were found corrected, and scores both runs on UNSEEN (`demo` for unseen whales).
--clean plants nothing, and counts what is called likely all the same. Other flags, such as --epochs, go to `train`.
The network is the built-in one, unless they name a --backbone. Runs that WORK_FOLDER already holds are used again.
"""

import argparse
import json
import posixpath
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.planting import plant_in_demo, plant_in_folder
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import DemoSpec, PlantedTruth
from miner.review.evidence import SNAPSHOTS, gather_evidence
from miner.review.mining_effect import stubborn_pairs
from miner.review.suspects import find_suspects
from miner.runs.history import read_images
from miner.runs.pair_table import named_pairs
from miner.runs.run import Run
from miner.runs.snapshots import kept_snapshots, read_snapshot
from miner.runs.verdicts import add_verdict, read_verdicts, undo_verdict

VERDICTS = {"same_identity": "same", "wrong_label": "move", "duplicate": "exclude"}
UNSEEN_WHALES = DemoSpec(seed=999, split_identities=0, wrong_labels=0, duplicates=0)


def pair_miner(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, "-m", "miner", *map(str, arguments)], text=True)


def trained(labels: Path, folder: Path, *flags: object) -> Run:
    if not folder.exists():
        pair_miner("train", labels, "--run", folder, "--backbone", "builtin", *flags)
    return Run.open(folder)


def answers(truth: PlantedTruth) -> dict[str, set]:
    return {
        "same_identity": set(map(frozenset, truth.split_identities)),
        "wrong_label": set(truth.wrong_labels),
        "duplicate": set(map(frozenset, truth.duplicates)),
    }


def claim(suspect) -> object:
    if suspect.kind == "same_identity":
        return frozenset((suspect.identity_a, suspect.identity_b))
    return suspect.image_a if suspect.kind == "wrong_label" else frozenset((suspect.image_a, suspect.image_b))


def cleanlab_misses(embeddings: np.ndarray, images: pd.DataFrame, planted: dict[str, set]) -> dict[str, int]:
    """For wrong labels, the better of its own neighbour-based probabilities and a cross-validated classifier's."""
    from cleanlab import Datalab
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    named = (images["identity"] != "").to_numpy()
    features, paths = embeddings[named].astype(np.float32), images["path"].to_numpy()[named]
    codes = pd.factorize(images["identity"][named])[0]

    def issues(kind: str, **given: np.ndarray) -> pd.DataFrame:
        lab = Datalab({"label": codes}, label_name="label", verbosity=0)
        lab.find_issues(issue_types={kind: {}}, **given)
        return lab.get_issues(kind).sort_values(f"{kind}_score", kind="stable")

    # Singletons have no fold in which their own class is known, so they are not held against it.
    fair = np.bincount(codes)[codes] > 1
    probabilities = cross_val_predict(LogisticRegression(C=30), features, codes, cv=5, method="predict_proba")
    wrong = planted["wrong_label"]
    rankings = (issues("label", **given).index for given in ({"features": features}, {"pred_probs": probabilities}))
    label_misses = min(len(wrong - set(paths[ranking[fair[ranking]][: len(wrong)]])) for ranking in rankings)

    closest = issues("near_duplicate", features=features).index[: 4 * len(planted["duplicate"])]
    nearest = np.argsort(features[closest] @ features.T, axis=1)[:, -2:]
    copies = list(dict.fromkeys(frozenset(paths[pair]) for pair in nearest))[: len(planted["duplicate"])]
    return {"wrong_label": label_misses, "duplicate": len(planted["duplicate"] - set(copies))}


def best_of_cleanlab(run: Run, images: pd.DataFrame, planted: dict[str, set]) -> dict[str, int]:
    """How many of each kind it finds, on whichever of the run's embeddings suit it best."""
    candidates = [gather_evidence(run).points, read_snapshot(run, kept_snapshots(run)[-1]).embeddings]
    if len(kept_snapshots(run)) > SNAPSHOTS + 1:
        candidates.append(gather_evidence(run, early=True).points)
    misses = pd.DataFrame([cleanlab_misses(embeddings, images, planted) for embeddings in candidates]).min()
    return {kind: len(planted[kind]) - missed for kind, missed in misses.items()}


def measure(run: Run, truth: PlantedTruth, with_cleanlab: bool) -> tuple[dict[str, str], pd.DataFrame]:
    """Figures in words, and the planted errors that are among each kind's first k suspects."""
    for verdict in read_verdicts(run):
        undo_verdict(run, verdict.id)
    images, planted = read_images(run), answers(truth)
    found = find_suspects(run)
    found = found.join(named_pairs(images, found))
    found["right"] = [claim(suspect) in planted.get(suspect.kind, ()) for suspect in found.itertuples()]
    peer = best_of_cleanlab(run, images, planted) if with_cleanlab else {}
    figures, tops = {}, []
    for kind, errors in planted.items():
        of_kind = found[found["kind"] == kind]
        tops.append(of_kind.head(len(errors)).query("right"))
        likely = of_kind["right"][of_kind["likely"]]
        figures[kind] = f"{len(tops[-1])} of {len(errors)}; likely: {likely.sum()} planted and {(~likely).sum()} others"
        figures[kind] += f"; cleanlab {peer[kind]}" if kind in peer else ""

    splits, merges = planted["same_identity"], found[found["kind"] == "same_identity"]
    group_a, group_b = (merges[f"identity_{side}"].map(posixpath.dirname) for side in "ab")
    if (group_a != "").any():
        figures["within a group"] = f"{merges['right'][group_a == group_b].head(len(splits)).sum()} of {len(splits)}"
    stubborn = named_pairs(images, stubborn_pairs(run, images))
    first = [frozenset(pair) in splits for pair in stubborn[["identity_a", "identity_b"]].to_numpy()[: len(splits)]]
    figures["stubborn pairs"] = f"{sum(first)} of the first {len(first)} are planted, of {len(stubborn)} in all"
    return figures, pd.concat(tops)


def fixed_run(run: Run, right: pd.DataFrame, truth: PlantedTruth, flags: tuple) -> Run:
    """Trained on the labels of a reviewer who looks at the first k and makes no mistake."""
    for suspect in right.itertuples():
        identity_a, identity_b = (truth.identities[image] for image in (suspect.image_a, suspect.image_b))
        has_no_place = suspect.kind == "wrong_label" and identity_a != identity_b
        add_verdict(run, "exclude" if has_no_place else VERDICTS[suspect.kind], suspect.a, suspect.b)
    corrected = run.folder.with_name("corrected.csv")
    pair_miner("labels", run.folder, "-o", corrected, "--force")
    return trained(corrected, run.folder.with_name("fixed"), "--images", read_images(run)["root"][0], *flags)


def likely_on_clean_labels(data: Path | None, work: Path, flags: tuple) -> str:
    run = trained(data or draw_demo(work / "data", UNSEEN_WHALES), work / "run", *flags)
    images, counts = read_images(run), find_suspects(run).query("likely")["kind"].value_counts()
    likely = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
    return f"{len(images):,} images of {images['identity'].nunique():,} identities | likely: {likely}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("work", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3])
    parser.add_argument("--clean", action="store_true")
    parser.add_argument("--cleanlab", action="store_true")
    parser.add_argument("--fix", metavar="UNSEEN")
    arguments, others = parser.parse_known_args()
    warnings.simplefilter("ignore")  # scikit-learn's, about small classes
    name, flags = arguments.data.name if arguments.data else "demo", tuple(others)
    if arguments.clean:
        print(f"{name} | {likely_on_clean_labels(arguments.data, arguments.work / f'{name}-clean', flags)}")
        return
    unseen = draw_demo(arguments.work / "unseen", UNSEEN_WHALES) if arguments.fix == "demo" else arguments.fix
    for seed in arguments.seeds:
        work = arguments.work / f"{name}-{seed}"
        if arguments.data:
            labels, truth = plant_in_folder(arguments.data, work / "data", seed)
        else:
            labels, truth = plant_in_demo(work / "data", seed)
        run = trained(labels, work / "run", *flags)
        figures, right = measure(run, truth, arguments.cleanlab)
        if unseen:
            runs = run, fixed_run(run, right, truth, flags)
            scores = (json.loads(pair_miner("evaluate", each.folder, unseen, "--json")) for each in runs)
            figures["precision@1, fixed"] = " to ".join(f"{score['precision_at_1']:.3f}" for score in scores)
        for label, figure in figures.items():
            print(f"{name}, seed {seed} | {label:<18} | {figure}", flush=True)


if __name__ == "__main__":
    main()
