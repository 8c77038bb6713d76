"""Tiny data sets and the real command, for tests of every package."""

import json
import os
import subprocess
import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
from PIL import Image

from miner.cli import main
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.settings import Settings
from miner.runs.status import read_status

SOAK = bool(os.environ.get("PAIR_MINER_SOAK"))  # adds the tests that take minutes


def write_folder(path, identities=12, per_identity=5, seed=0):
    """Identity folders of 24 px images: one smooth pattern each, under noise. `identities` is a count or the names."""
    rng = np.random.default_rng(seed)
    for name in [f"id{i:02d}" for i in range(identities)] if isinstance(identities, int) else identities:
        pattern = np.asarray(Image.fromarray(rng.integers(0, 256, (4, 4, 3), np.uint8)).resize((24, 24)))
        (path / name).mkdir(parents=True)
        for photo in range(per_identity):
            lighting = np.asarray(Image.fromarray(rng.integers(0, 256, (3, 3, 3), np.uint8)).resize((24, 24)))
            Image.fromarray((0.55 * pattern + 0.45 * lighting).astype(np.uint8)).save(path / name / f"{photo}.png")
    return path


def swap(first, second):
    aside = first.rename(first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


def write_timm_folder(path, architecture="test_resnet"):
    """A tiny timm model, laid out as the hub stores one. `test_vit` is a vision transformer of three blocks."""
    import timm
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    arguments = {"depth": 3, "embed_dim": 16, "patch_size": 4, "img_size": 16} if architecture == "test_vit" else {}
    backbone = timm.create_model(architecture, num_classes=0, **arguments)
    path.mkdir()
    save_file(backbone.state_dict(), path / "model.safetensors")
    config = {"architecture": architecture, "num_classes": 0, "pretrained_cfg": backbone.pretrained_cfg}
    (path / "config.json").write_text(json.dumps(config | {"model_args": arguments}))
    return path


def command(*arguments):
    return [sys.executable, "-m", "miner", *map(str, arguments)]


def pair_miner(*arguments, expect=0):
    """Run the command in its own process, and check its exit code."""
    result = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=600)
    assert result.returncode == expect, result.stderr
    assert "Traceback" not in result.stderr
    return result


def pair_miner_json(*arguments):
    return json.loads(pair_miner(*arguments, "--json").stdout)


def run_python(code, *arguments, **options):
    """Run code in a new interpreter, as a test of what it imports must, and return its output."""
    quick = "import atexit, gc; gc.disable(); atexit.register(gc.freeze)"  # collecting is a third of an import's time
    return subprocess.check_output([sys.executable, "-c", f"{quick}\n{code}", *arguments], text=True, **options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def wait_for_status(folder, condition):
    """The first status of the run that meets the condition. The run need not exist yet."""
    wait_until((folder / "run.sqlite").exists)

    def met():
        status = read_status(Run.open(folder))
        assert status.state != "failed" or condition(status), status.error
        return condition(status) and status

    return wait_until(met)


def narrow_networks():
    """A patch that gives new runs a quarter of the built-in network's filters, for tests that train many steps."""
    from miner.model.network import new_network

    return patch("miner.training.setup.new_network", partial(new_network, filters=8))


def train_here(run, epochs=None):
    """Train in this process, which has loaded torch already. `run` is a Run, or a (folder, settings) to create."""
    from miner.runs.launch import create_run, planning_epochs
    from miner.training.entry import train_run

    run = run if isinstance(run, Run) else create_run(*run)
    with Session(run) as session, planning_epochs(session, epochs):
        train_run(session)
    return run


def train(folder, data, **flags):
    """`pair-miner train` in this process. A flag of None is left to the miner."""
    flags = {"size": 16, "val_fraction": 0, "device": "cpu"} | flags
    words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    assert main(["train", str(data), "--run", str(folder), *words]) == 0
    return Run.open(folder)


def quick_settings(data, **settings):
    return Settings(**{"data": str(data), "epochs": 1, "size": "16", "batch_size": 32, "device": "cpu"} | settings)
