"""The time and peak memory of every command, and of the library's main calls. It needs Linux.

    python -m benchmarks.commands WORK [--images N...] [--only NAME...]

`train` starts with an empty cache of decoded images. The other commands use its run and its cache, which WORK keeps.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.timing import Table, image_folder, in_gigabytes, in_seconds, parse_arguments, trained_run
from benchmarks.written_runs import pretend_trained_apart
from miner.runs.run import Run
from tests.sample_data import command, wait_for_status

# A process starts with its parent's peak memory, so a small one starts each command.
LAUNCHER = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, usage.ru_maxrss)
sys.exit(status != 0)
"""
EMBEDDINGS = """
import sys, numpy, miner
rng, labels = numpy.random.default_rng(0), numpy.arange(int(sys.argv[1])) // 4
latent = rng.normal(size=(len(labels), 24))[labels] + 0.5 * rng.normal(size=(len(labels), 24))
embeddings = latent.astype("f4") @ rng.normal(size=(24, 128)).astype("f4")
"""
LIBRARY = {
    "`PairMiner`: a refresh and an epoch's batches": """
pair_miner = miner.PairMiner(labels)
pair_miner.refresh(embeddings)
list(miner.PairSampler(pair_miner))
""",
    "`watch`: the same, recorded in a run": """
with miner.watch(sys.argv[2], miner.PairMiner(labels)) as monitor:
    monitor.refresh(embeddings)
    list(miner.PairSampler(monitor))
    monitor.end_epoch()
""",
    "`audit(...).suspects()`": "miner.audit(embeddings, labels, sys.argv[2]).suspects()",
}
PARTS = (
    *("help", "doctor", "inspect", "train", "status", "pairs", "embed", "evaluate", "identify", "explain", "export"),
    *("suspects", "labels", "audit", "steering", "library"),
)


def timed(arguments: list[str], meanwhile: Callable[[], object] = lambda: None) -> str:
    launcher = [sys.executable, "-S", "-c", LAUNCHER, *arguments]
    with subprocess.Popen(launcher, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        meanwhile()
        figures, said = process.communicate()
    assert process.returncode == 0, said
    seconds, kibibytes = figures.split()
    return f"{in_seconds(float(seconds))}, {in_gigabytes(int(kibibytes))}"


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def measure(part: str, images: int, work: Path) -> Iterator[tuple[str, str]]:
    data, photos, run = image_folder(work, images), image_folder(work, 100, seed=1), trained_run(work, images)
    out, embeddings = emptied(work / "out"), run.with_name("embeddings.npz")
    os.environ["PAIR_MINER_CACHE"] = str(run.with_name("cache"))
    if part in ("inspect", "train"):  # so that the system has the files in memory
        for file in data.glob("*/*"):
            file.read_bytes()
    if part == "train":
        emptied(run.parent)
    if part == "identify":
        for kept in run.glob("checkpoints/*.npz"):
            kept.unlink()
    if part == "steering":
        yield from measure_steering(Path(shutil.copytree(run, out / "run")), out / "control")
    if part == "library":
        for number, (name, code) in enumerate(LIBRARY.items()):
            yield name, timed([sys.executable, "-c", EMBEDDINGS + code, str(images), str(out / str(number))])
    identify = ["identify", run, photos, "-o", out / "matches.csv"]
    commands: dict[str, list[object]] = {
        "`--help`": ["--help"],
        "`doctor`": ["doctor"],
        "`inspect`": ["inspect", data],
        "`train`, one epoch": ["train", data, "--run", run, "--epochs", 1, "--size", 16],
        "`status`": ["status", run],
        "`pairs`": ["pairs", run],
        "`embed`": ["embed", run, data, "-o", embeddings],
        "`evaluate`, each image against all": ["evaluate", run, data],
        "`identify`, 100 photos": identify,
        "`identify` again": identify,
        "`explain`": ["explain", run, "id00/0.png", "id01/0.png", "-o", out / "why.png"],
        "`export`": ["export", run, "-o", out / "model"],
        "`suspects`": ["suspects", run],
        "`labels`": ["labels", run, "-o", out / "labels.csv"],
        "`audit`": ["audit", data, "--embeddings", embeddings, "--run", out / "audit"],
    }
    for name, arguments in commands.items():
        if str(arguments[0]).lstrip("-") == part:
            yield name, timed(command(*arguments))


def measure_steering(run: Path, control: Path) -> Iterator[tuple[str, str]]:
    def stop_once_running(folder: Path) -> None:
        wait_for_status(folder, lambda status: status.state == "running")
        sent.append(timed(command("send", folder, "stop")))

    sent: list[str] = []
    fork = command("fork", run, "-o", control, "--epochs", 99)
    yield "`fork`, then stop", timed(fork, lambda: stop_once_running(control))
    yield "`resume`, then stop", timed(command("resume", run, "--epochs", 99), lambda: stop_once_running(run))
    yield "`send`", sent[-1]
    pretend_trained_apart(Run.open(control))
    yield "`compare`", timed(command("compare", run, control))


def main() -> None:
    arguments = parse_arguments(__doc__, PARTS)
    table = Table(arguments.work, "Command")
    for images in arguments.images:
        image_folder(arguments.work, images)
        for part in sorted(arguments.only, key=PARTS.index):
            for name, figures in measure(part, images, arguments.work):
                table.record(name, images, figures)
    print("\n" + table.markdown())


if __name__ == "__main__":
    main()
