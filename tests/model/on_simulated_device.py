"""Runs the commands on the simulated accelerator, and writes what it saw as JSON: HARDWARE FOLDER."""

import json
import os
import sys
from contextlib import redirect_stdout, suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path
from unittest.mock import patch

import torch

from miner.cli import main
from miner.loops.monitor import Monitor
from miner.mining.auction import device_scan
from miner.model import capabilities
from miner.names import RecipeName
from tests.model.simulated_device import backend, install
from tests.sample_data import narrow_networks, write_folder, write_timm_folder

# What each kind of hardware has: (float64, bfloat16, channels last).
HARDWARE = {"recent gpu": (True, True, True), "float16 gpu": (True, False, True), "like mps": (False, False, False)}
TRAININGS = {
    **{str(recipe): ["--recipe", recipe] for recipe in RecipeName},
    "default": ["--solver", "auction"],  # which so few images would not get
    "arcface": ["--loss", "subcentre-arcface"],
    "own backbone": ["--backbone", "tests.model.own_backbones:awkward"],
    "head": ["--backbone", "{vit}", "--freeze", "all"],
    "last blocks": ["--backbone", "{vit}", "--freeze", 1],
}


def imitate(hardware):
    backend.float64, backend.bfloat16, backend.channels_last = HARDWARE[hardware]
    if hardware == "like mps":
        capabilities.BY_DEVICE_TYPE["sim"] = capabilities.BY_DEVICE_TYPE["mps"]


def watched(*arguments):
    """Runs a command. An epoch's first step is not counted, as it follows the solve and sends the epoch's pairs."""
    seen, previous, step = {"steps": 0, "waits_in_steps": []}, [None], Monitor.step

    def counted_step(monitor, **scalars):
        step(monitor, **scalars)
        if previous[0] == monitor.epochs_done:
            seen["steps"] += 1
            seen["waits_in_steps"] += backend.waits
        previous[0] = monitor.epochs_done
        backend.waits.clear()

    backend.convolution_types.clear()
    backend.pinned_copies = 0
    with (
        narrow_networks(),
        patch.object(Monitor, "step", counted_step),
        patch.object(device_scan, "fill_on_device", wraps=device_scan.fill_on_device) as scan,
    ):
        code = main(list(map(str, arguments)))
    types = sorted(map(str, backend.convolution_types))
    return seen | {"code": code, "types": types, "pinned_copies": backend.pinned_copies, "scans": scan.call_count}


def use_every_command(data, folder):
    options = "--device", "sim", "--size", 16, "--batch-size", 16, "--epochs", 1, "--val-fraction", 0.25
    vit, seen = write_timm_folder(folder / "vit", "test_vit"), {}
    os.environ["PAIR_MINER_CACHE"] = str(folder / "cache")  # so that each kind of hardware runs the backbone
    for name, flags in TRAININGS.items():
        flags = [str(flag).format(vit=vit) for flag in flags]
        seen[name] = watched("train", data, "--run", folder / name, *options, *flags)
    run = folder / RecipeName.DEFAULT
    seen["resume"] = watched("resume", run, "--epochs", 2)
    seen["fork"] = watched("fork", run, "-o", folder / "fork", "--epochs", 3)
    seen["evaluate"] = watched("evaluate", run, data, "--device", "sim")
    seen["embed"] = watched("embed", run, data, "-o", folder / "embedded.npz", "--device", "sim")
    seen["identify"] = watched("identify", run, data, "-o", folder / "identified.csv", "--device", "sim")
    two_images = sorted(data.glob("*/0.png"))[:2]
    seen["explain"] = watched("explain", run, *two_images, "-o", folder / "explained.png", "--device", "sim")
    seen["export"] = watched("export", run, "-o", folder / "exported")
    return seen | {"doctor": doctors_report()}


def doctors_report():
    with redirect_stdout(StringIO()) as output, suppress(SystemExit):
        main(["doctor", "--device", "sim", "--json"])
    return json.loads(output.getvalue())


def faults_that_it_catches():
    """Shows that the device, and the doctor on it, can fail."""
    imitate("like mps")
    caught, values = {}, torch.ones(3, device="sim")
    faults = {
        "mixed devices": lambda: values + torch.ones(3),
        "numpy": values.numpy,
        "unpinned copy": lambda: torch.ones(3).to("sim", non_blocking=True),
        "float64": values.double,
        "item": values.sum().item,
        "mask": lambda: values[values > 0],
        "upload": lambda: torch.tensor([1.0], device="sim"),
        "none": lambda: values.exp() * 2,
    }
    for name, fault in faults.items():
        backend.waits.clear()
        try:
            fault()
            caught[name] = "waits" if backend.waits else "passes"
        except RuntimeError, TypeError:
            caught[name] = "raises"
    capabilities.BY_DEVICE_TYPE["sim"] = replace(capabilities.BY_DEVICE_TYPE["mps"], channels_last=True)
    capabilities.capabilities.cache_clear()
    return caught | {"doctor": doctors_report()}


if __name__ == "__main__":
    install()
    hardware, folder = sys.argv[1], Path(sys.argv[2])
    if hardware == "faulty":
        report = faults_that_it_catches()
    else:
        imitate(hardware)
        report = use_every_command(write_folder(folder / "data", identities=8, per_identity=4), folder)
    (folder / "report.json").write_text(json.dumps(report))
