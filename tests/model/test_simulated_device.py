import json
from contextlib import closing

import numpy as np
import pytest

from miner.cli import main
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.forking import Forked
from tests.model.on_simulated_device import HARDWARE, TRAININGS

TRAINING = [*TRAININGS, "resume", "fork"]
INFERENCE = ["evaluate", "embed", "identify", "explain"]
PRECISION = {"recent gpu": "torch.bfloat16", "float16 gpu": "torch.float16", "like mps": "torch.float32"}


def simulate(hardware, folder):
    with closing(Forked(folder / "log", "tests.model.on_simulated_device", hardware, folder)) as process:
        process.finish()
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=() if name == "recent gpu" else pytest.mark.slow) for name in HARDWARE],
)
def hardware(request):
    return request.param


@pytest.fixture(scope="module")
def folder(hardware, tmp_path_factory):
    return tmp_path_factory.mktemp("simulated")


@pytest.fixture(scope="module")
def report(hardware, folder):
    return simulate(hardware, folder)


def test_every_command_runs_on_the_device_in_its_precision(report, hardware):
    for name in (*TRAINING, *INFERENCE):
        seen = report[name]
        assert (seen["code"], seen["types"]) == (0, [PRECISION[hardware]]), name
        in_batches = name != "explain"
        assert bool(seen["pinned_copies"]) == (in_batches and hardware != "like mps"), name
    assert report["export"]["code"] == 0
    assert bool(report["default"]["scans"]) == (hardware != "like mps")
    assert report["doctor"]["works"], report["doctor"]


@pytest.mark.parametrize("name", TRAINING)
def test_a_training_step_never_waits_for_the_device(report, hardware, name):
    seen = report[name]
    assert seen["steps"] >= 2
    # MPS cannot be trusted with a background copy, so there each step waits for its pixels, and for nothing else.
    expected = [("upload", "embedding.py")] * seen["steps"] if hardware == "like mps" else []
    assert [(why, where.partition(":")[0]) for why, where in seen["waits_in_steps"]] == expected


def test_what_the_device_trained_embeds_alike_on_the_cpu(report, folder, tmp_path):
    run = folder / "default"
    assert main(["embed", str(run), str(folder / "data"), "-o", str(tmp_path / "cpu.npz"), "--device", "cpu"]) == 0
    on_cpu, on_device = (np.load(file)["embeddings"] for file in (tmp_path / "cpu.npz", run.parent / "embedded.npz"))
    assert (on_cpu * on_device).sum(axis=1).min() > 0.999
    status = read_status(Run.open(run))
    assert (status.device, status.device_memory_mb, status.device_note) == ("sim", 7, "")


def test_the_device_and_the_doctor_catch_faults(tmp_path):
    faults = simulate("faulty", tmp_path)
    doctor = faults.pop("doctor")
    assert faults == {
        **dict.fromkeys(["mixed devices", "numpy", "unpinned copy", "float64"], "raises"),
        **dict.fromkeys(["item", "mask", "upload"], "waits"),
        "none": "passes",
    }
    assert (doctor["embeddings"]["outcome"], doctor["gradients"]["outcome"], doctor["works"]) == ("ok", "failed", False)
