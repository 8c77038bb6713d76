"""Precision@1 and time on real photos, through the command, with default settings.

python -m benchmarks.photos DATA WORK [TASK ...]

DATA holds nyala/published.csv, nyala/{train,test}/ID/ and cows/{train,test}/ID/. WORK is a new folder.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from miner.runs.history import read_epochs
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings
from miner.runs.status import read_status

COMMAND = (sys.executable, "-m", "miner")
CONTROLS = {"random pairs": ["--mode", "random"], "untrained backbone": ["--epochs", "0"]}


def tasks(data: Path, work: Path) -> dict[str, Path]:
    """In the unseen tasks, the test identities are not trained on, and each test image is scored against the others."""
    cows = pd.DataFrame({"path": sorted((data / "cows").absolute().glob("*/*/*.jpg"))})
    cows["identity"] = [f"cow {path.parent.name}" for path in cows["path"]]
    cows["split"] = ["test" if code % 3 == 0 else "train" for code in pd.factorize(cows["identity"], sort=True)[0]]
    cows.to_csv(work / "cows-unseen.csv", index=False)
    return {
        "nyala": data / "nyala" / "published.csv",
        "cows": data / "cows",
        "nyala-unseen": data / "nyala",
        "cows-unseen": work / "cows-unseen.csv",
    }


def measure(data: Path, folder: Path, flags: list[str]) -> dict[str, object]:
    started, first_pairs = time.time(), None
    training = subprocess.Popen([*COMMAND, "train", data, "--run", folder, *flags], stdout=subprocess.DEVNULL)
    while training.poll() is None:
        if first_pairs is None and has_pairs(folder):
            first_pairs = round(time.time() - started)
        time.sleep(0.5)
    if training.returncode:
        raise SystemExit(training.returncode)
    trained = time.time()
    scores = json.loads(subprocess.check_output([*COMMAND, "evaluate", folder, data, "--json"]))
    run = Run.open(folder)
    settings, epochs = read_settings(run.settings_file), read_epochs(run)
    return {
        **{name: round(scores[name], 4) for name in ("precision_at_1", "map_at_r")},
        **{name: getattr(settings, name) for name in ("size", "turns", "freeze", "epochs")},
        "best_epoch": read_status(run).best_epoch,
        "first_pairs_seconds": first_pairs,
        "median_epoch_seconds": round(epochs["finished_at"].diff().median(), 2) if len(epochs) else None,
        "train_seconds": round(trained - started),
        "evaluate_seconds": round(time.time() - trained),
    }


def has_pairs(folder: Path) -> bool:
    try:
        return read_status(Run.open(folder)).epochs_mined > 0
    except RunError:
        return False


def main() -> None:
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    data, work, *chosen = Path(sys.argv[1]), Path(sys.argv[2]), *sys.argv[3:]
    work.mkdir(parents=True, exist_ok=True)
    for task, source in tasks(data, work).items():
        if chosen and task not in chosen:
            continue
        os.environ["PAIR_MINER_CACHE"] = str(work / f"{task}-cache")  # empty for the first run, and shared by the rest
        for number, (name, flags) in enumerate({"default": [], **CONTROLS}.items()):
            print(
                json.dumps({"task": task, "run": name} | measure(source, work / f"{task}-{number}", flags)), flush=True
            )


if __name__ == "__main__":
    main()
