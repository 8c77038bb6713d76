"""How well `suspects` finds planted label errors, beside cleanlab, and what fixing them does to precision@1.

python -m benchmarks.suspects WORK_FOLDER [--omniglot FOLDER] [--seeds 3 4] [--epochs N]

With --omniglot (the folder that holds images_background and images_evaluation) it plants errors there, and otherwise
in fresh draws of the demo. Runs that WORK_FOLDER already holds are used again.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab import Datalab
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from benchmarks.planting import plant_in_demo, plant_in_folder
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import DemoSpec, PlantedTruth
from miner.review.evidence import SNAPSHOTS, gather_evidence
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


def measure(labels: Path, truth: PlantedTruth, unseen: Path, work: Path, flags: tuple) -> list[str]:
    run = trained(labels, work / "run", *flags)
    for verdict in read_verdicts(run):
        undo_verdict(run, verdict.id)
    images, planted = read_images(run), answers(truth)
    started = time.perf_counter()
    found = find_suspects(run)
    seconds = time.perf_counter() - started
    found = found.join(named_pairs(images, found))

    last = read_snapshot(run, kept_snapshots(run)[-1]).embeddings
    candidates = [gather_evidence(run), last]
    if len(kept_snapshots(run)) > SNAPSHOTS + 1:
        candidates.append(gather_evidence(run, early=True))
    peers = [cleanlab_misses(embeddings, images, planted) for embeddings in candidates]
    cells = []
    for kind, errors in planted.items():
        top = found[found["kind"] == kind].head(len(errors))
        right = [suspect for suspect in top.itertuples() if claim(suspect) in errors]
        peer = f" ({len(errors) - min(misses[kind] for misses in peers)})" if kind in peers[0] else ""
        cells.append(f"{len(right)} of {len(errors)}{peer}")
        for suspect in right:  # as a reviewer who looks at the top k and makes no mistake
            mislaid = kind == "wrong_label" and truth.identities[suspect.image_b] != truth.identities[suspect.image_a]
            add_verdict(run, "exclude" if mislaid else VERDICTS[kind], suspect.a, suspect.b)

    if not (corrected := work / "corrected.csv").exists():
        pair_miner("labels", run.folder, "-o", corrected)
    fixed = trained(corrected, work / "fixed", "--images", images["root"][0], *flags)
    scores = (json.loads(pair_miner("evaluate", each.folder, unseen, "--json")) for each in (run, fixed))
    return [*cells, " to ".join(f"{score['precision_at_1']:.3f}" for score in scores), f"{seconds:.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--omniglot", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[3])
    parser.add_argument("--epochs", type=int)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # scikit-learn's, about small classes
    flags = ("--epochs", arguments.epochs) if arguments.epochs else ()
    name = "Omniglot" if arguments.omniglot else "Demo"
    print("| Data, seed | Split identities | Wrong labels | Copies | Precision@1, fixed | Ranking |", flush=True)
    for seed in arguments.seeds:
        work = arguments.work / f"{name}-{seed}"
        if arguments.omniglot:
            labels, truth = plant_in_folder(arguments.omniglot / "images_background", work / "data", seed)
            unseen = arguments.omniglot / "images_evaluation"
        else:
            labels, truth = plant_in_demo(work / "data", seed)
            unseen = draw_demo(arguments.work / "unseen", UNSEEN_WHALES)
        print(f"| {name}, {seed} |", " | ".join(measure(labels, truth, unseen, work, flags)), "|", flush=True)


if __name__ == "__main__":
    main()
