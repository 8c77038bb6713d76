import os

# The workers, and the miners that they start, share the cores. NumPy and torch read this when they are imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import gc
import shutil
import socket
import sys

import pytest

from miner.garbage import collect_garbage_less_often
from miner.runs.run import Run
from tests.forking import Forked
from tests.sample_data import narrow_networks, train, write_folder


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports millions of objects that last to the end, so the garbage collector is to pass over them."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        collect_garbage_less_often()
        gc.enable()


def pytest_unconfigure():
    gc.unfreeze()  # or Triton reports its objects as leaked, below the summary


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
    return train(folder, tiny_data, epochs=4, val_fraction=0.25, batch_size=32, size=None)


@pytest.fixture
def narrow():
    with narrow_networks():
        yield


@pytest.fixture
def run_copy(trained_run, tmp_path):
    return Run.open(shutil.copytree(trained_run.folder, tmp_path / "copy"))


@pytest.fixture
def start(tmp_path_factory):
    """Starts a module in a real process, and kills any that outlives the test."""
    processes = []

    def start_process(module, *arguments, **variables):
        processes.append(Forked(tmp_path_factory.mktemp("process") / "log", module, *arguments, **variables))
        return processes[-1]

    yield start_process
    for process in processes:
        process.close()


@pytest.fixture
def gloo_port(monkeypatch):
    """A free port for ranks to meet at, on loopback."""
    if sys.platform == "win32":
        pytest.skip("torchrun does not work on Windows")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def start_ranks(start, gloo_port):
    """Starts two processes with the variables that torchrun sets. Its own would each import torch again."""
    group = {"WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2, "GROUP_RANK": 0, "TORCHELASTIC_RUN_ID": "none"}
    group |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": gloo_port}
    return lambda *arguments: [start(*arguments, RANK=rank, LOCAL_RANK=rank, **group) for rank in (0, 1)]
