import os
import shutil
import socket
import subprocess
import sys

import psutil
import pytest

from miner.runs.run import Run
from tests.sample_data import pair_miner, write_folder

# As the command does: tests share the cores with the miners that they start.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's image cache."""
    os.environ["PAIR_MINER_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("tiny"), identities=20, per_identity=6)


@pytest.fixture(scope="session")
def trained_run(tiny_data, tmp_path_factory):
    """A finished run of four epochs. Tests that change it take a copy."""
    folder = tmp_path_factory.mktemp("runs") / "trained"
    pair_miner(
        "train",
        tiny_data,
        "--run",
        folder,
        "--epochs",
        4,
        "--val-fraction",
        0.25,
        "--batch-size",
        32,
        "--device",
        "cpu",
    )
    return Run.open(folder)


@pytest.fixture
def run_copy(trained_run, tmp_path):
    return Run.open(shutil.copytree(trained_run.folder, tmp_path / "copy"))


@pytest.fixture
def start_miner():
    """Starts real processes, and kills any that outlive the test."""
    processes = []

    def start(arguments):
        output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen(arguments, **output, start_new_session=True))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            for child in psutil.Process(process.pid).children(recursive=True):
                child.kill()
            process.kill()
        process.communicate()


@pytest.fixture
def torchrun(monkeypatch):
    """Makes the command line for two gloo processes on loopback."""
    if sys.platform == "win32":
        pytest.skip("torchrun does not work on Windows")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    return lambda *arguments: [*launcher, f"--master-port={port}", *map(str, arguments)]
