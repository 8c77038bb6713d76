"""The package's boundaries, and the files that must agree."""

import importlib
import re
import tomllib
from pathlib import Path

import pytest

from tests.sample_data import run_python

ROOT = Path(__file__).parents[1]
SCRIPTS = sorted([*ROOT.glob("benchmarks/**/*.py"), *ROOT.glob("docs/*.py")])


def test_sql_stays_in_the_storage_package():
    sources = [ROOT / "app.py", *ROOT.glob("pages/*.py"), *ROOT.glob("miner/**/*.py")]
    storage = re.compile(r"import sqlite3|\.transaction\(|\b(SELECT .* FROM|INSERT INTO|UPDATE \w+ SET)\b")
    holders = {file.parent for file in sources if storage.search(file.read_text("utf-8"))}
    assert holders == {ROOT / "miner" / "runs"}


def test_the_built_in_trainer_calls_only_what_is_documented():
    used = set(re.findall(r"monitor\.(\w+)(?! import)\b", (ROOT / "miner/training/trainer.py").read_text("utf-8")))
    manual = (ROOT / "docs/library.md").read_text("utf-8")
    assert len(used) > 8 and [name for name in used if not re.search(rf"`(monitor\.)?{name}\b", manual)] == []


@pytest.mark.parametrize("file", SCRIPTS, ids=lambda file: str(file.relative_to(ROOT)))
def test_every_benchmark_and_script_imports(file):
    if "solvers" in file.parts:
        pytest.importorskip("lapjv", reason="lapjv does not build here")
    importlib.import_module(".".join(file.relative_to(ROOT).with_suffix("").parts))


def test_examples_are_short():
    assert max(len(file.read_text("utf-8").splitlines()) for file in ROOT.glob("examples/*.py")) < 50


@pytest.mark.parametrize(
    ("code", "unloaded"),
    [
        ("import miner; miner.PairMiner, miner.assign, miner.PairSampler", {"torch", "numba", "scipy", "pandas"}),
        ("import miner; miner.watch", {"torch", "numba", "streamlit"}),
        ("import miner.cli; miner.cli.build_parser()", {"torch", "numpy", "pandas", "streamlit"}),
    ],
)
def test_heavy_libraries_load_only_when_used(code, unloaded):
    loaded = run_python(f"{code}; import sys; print(*sys.modules)")
    assert not unloaded & set(loaded.split())


def test_importing_and_watching_change_no_global_state_and_training_needs_no_streamlit(tiny_data, tmp_path):
    code = """
import logging, os, pathlib, random, signal, sys, threading, warnings
import numba, numpy, pandas, scipy.optimize, torch
from PIL import Image
def state():
    return (dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
            torch.get_num_threads(), threading.active_count(), list(logging.root.handlers), logging.root.level,
            signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), Image.MAX_IMAGE_PIXELS,
            list(warnings.filters))
before = state()
from miner import *
paths = sorted(pathlib.Path(sys.argv[1]).rglob("*.png"))
with watch(sys.argv[2], PairMiner([path.parent.name for path in paths]), paths=paths) as monitor:
    monitor.refresh(numpy.random.default_rng(0).normal(size=(len(paths), 8)))
    monitor.next_epoch()
assert [(old, new) for old, new in zip(before, state()) if old != new] == []
import miner.training.entry
assert "streamlit" not in sys.modules
"""
    run_python(code, tiny_data, tmp_path)


def test_requirements_agree_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if ";" not in line] == project["dependencies"]
    assert [line.partition(";")[0] for line in lines if ";" in line] == project["optional-dependencies"]["lapjv"]
