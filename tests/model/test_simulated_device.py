import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from miner.cli import main
from miner.runs.run import Run
from miner.runs.status import read_status
from tests.model.on_simulated_device import HARDWARE, TRAININGS

TRAINING = [*TRAININGS, "resume", "fork"]
INFERENCE = ["evaluate", "embed", "identify", "explain"]
PRECISION = {"recent gpu": "torch.bfloat16", "float16 gpu": "torch.float16", "like mps": "torch.float32"}


@pytest.fixture(scope="module")
def folder(tiny_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    command = [sys.executable, "-m", "tests.model.on_simulated_device", tiny_data, folder]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-5000:]
    return folder


@pytest.fixture(scope="module")
def report(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.mark.parametrize("hardware", HARDWARE)
def test_every_command_runs_on_the_device_in_its_precision(report, hardware):
    for name in (*TRAINING, *INFERENCE):
        seen = report[hardware][name]
        assert (seen["code"], seen["types"]) == (0, [PRECISION[hardware]]), name
        in_batches = name != "explain"
        assert bool(seen["pinned_copies"]) == (in_batches and hardware != "like mps"), name
    assert report[hardware]["export"]["code"] == 0
    assert bool(report[hardware]["default"]["scans"]) == (hardware != "like mps")
    assert report[hardware]["doctor"]["works"], report[hardware]["doctor"]


@pytest.mark.parametrize("hardware", HARDWARE)
@pytest.mark.parametrize("name", TRAINING)
def test_a_training_step_never_waits_for_the_device(report, hardware, name):
    seen = report[hardware][name]
    assert seen["steps"] >= 2
    # MPS cannot be trusted with a background copy, so there each step waits for its pixels, and for nothing else.
    expected = [("upload", "embedding.py")] * seen["steps"] if hardware == "like mps" else []
    assert [(why, where.partition(":")[0]) for why, where in seen["waits_in_steps"]] == expected


@pytest.mark.parametrize("hardware", HARDWARE)
def test_what_the_device_trained_embeds_alike_on_the_cpu(folder, hardware, tiny_data, tmp_path):
    run = folder / hardware / "default"
    assert main(["embed", str(run), str(tiny_data), "-o", str(tmp_path / "cpu.npz"), "--device", "cpu"]) == 0
    on_cpu, on_device = (np.load(file)["embeddings"] for file in (tmp_path / "cpu.npz", run.parent / "embedded.npz"))
    assert (on_cpu * on_device).sum(axis=1).min() > 0.999
    status = read_status(Run.open(run))
    assert (status.device, status.device_memory_mb, status.device_note) == ("sim", 7, "")


def test_the_device_and_the_doctor_catch_faults(report):
    faults = dict(report["faults"])
    doctor = faults.pop("doctor")
    assert faults == {
        **dict.fromkeys(["mixed devices", "numpy", "unpinned copy", "float64"], "raises"),
        **dict.fromkeys(["item", "mask", "upload"], "waits"),
        "none": "passes",
    }
    assert (doctor["embeddings"]["outcome"], doctor["gradients"]["outcome"], doctor["works"]) == ("ok", "failed", False)
