"""The time and peak memory of every command, and of the library's main calls.

python -m benchmarks.commands WORK [IMAGES...]

The images are synthetic, 24 pixels across and four an identity, so that our own work shows and the network's does not.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from tests.sample_data import command, wait_for_status, write_folder

LIBRARY = """
import sys, numpy, miner
rng, labels = numpy.random.default_rng(0), numpy.arange(int(sys.argv[1])) // 4
latent = rng.normal(size=(len(labels), 24))[labels] + 0.5 * rng.normal(size=(len(labels), 24))
pair_miner = miner.PairMiner(labels)
pair_miner.refresh(latent @ rng.normal(size=(24, 128)))
list(miner.PairSampler(pair_miner))
pair_miner.load_state_dict(pair_miner.state_dict())
"""


def timed(arguments: list[str], meanwhile: Callable[[], object] = lambda: None) -> str:
    started = time.perf_counter()
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    meanwhile()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - started:.2f} s, {usage.ru_maxrss / 1e6:.2f} GB"


def measure(images: int, work: Path) -> Iterator[tuple[str, str]]:
    data, photos, out = work / f"{images}-images", work / "photos", work / "out"
    for folder, count in ((data, images), (photos, 100)):
        if not folder.exists():
            write_folder(folder, count // 4, 4)
    shutil.rmtree(out, ignore_errors=True)
    os.environ["PAIR_MINER_CACHE"] = str(out / "cache")
    run, control = out / "run", out / "control"
    commands = {
        "--help": ["--help"],
        "inspect": ["inspect", data],
        "train, one epoch": ["train", data, "--run", run, "--epochs", 1, "--size", 16],
        "status": ["status", run],
        "pairs": ["pairs", run],
        "embed": ["embed", run, data, "-o", out / "embeddings.npz"],
        "evaluate": ["evaluate", run, data],
        "identify, 100 photos": ["identify", run, photos, "-o", out / "matches.csv"],
        "identify again": ["identify", run, photos, "-o", out / "matches.csv"],
        "explain": ["explain", run, "id00/0.png", "id01/0.png", "-o", out / "why.png"],
        "export": ["export", run, "-o", out / "model"],
        "suspects": ["suspects", run],
        "labels": ["labels", run, "-o", out / "labels.csv"],
    }
    for name, arguments in commands.items():
        yield name, timed(command(*arguments))

    def stop_once_running(folder: Path) -> None:
        wait_for_status(folder, lambda status: status.state == "running")
        sent.append(timed(command("send", folder, "stop")))

    sent: list[str] = []
    fork = command("fork", run, "-o", control, "--epochs", 99)
    yield "fork, then stop", timed(fork, lambda: stop_once_running(control))
    yield "compare", timed(command("compare", run, control))
    yield "resume, then stop", timed(command("resume", run, "--epochs", 99), lambda: stop_once_running(run))
    yield "send", sent[-1]
    yield "library: a refresh and an epoch's batches", timed([sys.executable, "-c", LIBRARY, str(images)])


if __name__ == "__main__":
    for images in list(map(int, sys.argv[2:])) or [400, 13_624, 136_240]:
        for name, figures in measure(images, Path(sys.argv[1]).absolute()):
            print(f"{images:>9,} | {name:<42} | {figures}", flush=True)
