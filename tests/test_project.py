"""The package's boundaries, and the files that must agree."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SIBLINGS = {"data", "mining", "runs", "loops", "review", "training", "dashboard", "cli"}


def imported_by(*places):
    """Everything imported in these files or folders, inside functions too: siblings by name, and libraries."""
    names = set()
    for file in (file for place in places for file in (*ROOT.glob(place), *ROOT.glob(f"{place}/**/*.py"))):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))) if file.is_file() else ():
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    assert names
    return {name.removeprefix("miner.").partition(".")[0] for name in names}


@pytest.mark.parametrize(
    ("places", "forbidden"),
    [
        (["miner/mining"], SIBLINGS - {"mining"} | {"streamlit"}),
        (["miner/data"], SIBLINGS - {"data"} | {"torch", "streamlit"}),
        (["miner/runs"], {"loops", "review", "training", "dashboard", "cli", "torch", "streamlit"}),
        (["miner/review"], {"loops", "training", "dashboard", "cli", "torch", "streamlit"}),
        (["miner/loops"], {"training", "dashboard", "cli", "streamlit"}),
        (["miner/training"], {"dashboard", "cli", "streamlit"}),
        (["app.py", "pages", "miner/dashboard"], {"loops", "training", "torch", "numba"}),
    ],
)
def test_packages_keep_to_their_layer(places, forbidden):
    assert not imported_by(*places) & forbidden


@pytest.mark.parametrize(
    ("code", "unloaded"),
    [
        ("import miner; miner.PairMiner, miner.assign, miner.PairSampler", {"torch", "numba", "scipy", "pandas"}),
        ("import miner; miner.watch", {"torch", "numba", "streamlit"}),
        ("import miner.cli; miner.cli.build_parser()", {"torch", "numpy", "pandas", "streamlit"}),
        ("import miner.training.entry", {"streamlit"}),
    ],
)
def test_heavy_libraries_load_only_when_used(code, unloaded):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not unloaded & set(loaded.split())


def test_importing_changes_no_global_state():
    code = """
import logging, os, random, signal, threading, warnings
import numpy, torch
def state():
    return (dict(os.environ), random.getstate(), numpy.random.get_state()[1].tolist(), torch.get_rng_state().tolist(),
            torch.get_num_threads(), threading.active_count(), list(logging.root.handlers), logging.root.level,
            signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM))
before = state()
from miner import *
assert state() == before
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_requirements_agree_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
    assert [line for line in lines if ";" not in line] == project["dependencies"]
    assert [line.partition(";")[0] for line in lines if ";" in line] == project["optional-dependencies"]["lapjv"]
