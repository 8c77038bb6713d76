"""The doctor's findings, one at a time, so that a crash still leaves those before it."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from importlib import metadata
from typing import Literal, NamedTuple

import psutil

from miner.data.cache_folder import cache_root
from miner.errors import describe
from miner.mining.dense import has_lapjv

_LIBRARIES = ("pair-miner", "numpy", "numba", "scipy", "pillow", "timm", "transformers", "streamlit")


class Finding(NamedTuple):
    name: str
    text: str
    outcome: Literal["ok", "warning", "failed"] = "ok"


def examine(device: str) -> Iterator[Finding]:
    yield Finding("python", f"{platform.python_version()} on {platform.platform()}")
    yield Finding("machine", f"{psutil.cpu_count()} cores, {psutil.virtual_memory().total / 1e9:.0f} GB of memory")
    yield Finding("libraries", ", ".join(filter(None, map(_installed, _LIBRARIES))))
    yield Finding("lapjv", _installed("lapjv") if has_lapjv() else "not installed, so SciPy does its work")
    yield _attempt("cache", _try_cache)
    yield (build := _attempt("torch", _torch_build))
    if build.outcome == "ok":
        yield from _examine_device(device)


def _examine_device(name: str) -> Iterator[Finding]:
    from miner.doctor.checks import CHECKS
    from miner.model.devices import parse_device, pick_device
    from miner.model.gpu_advice import why_no_gpu

    if name != "auto":
        parse_device(name)  # A mistyped name says nothing about the machine, so it is bad input and no finding.
    yield _attempt("driver", _driver, otherwise="warning")
    yield _attempt("devices", _devices, otherwise="warning")
    yield (chosen := _attempt("device", partial(_chosen_device, name)))
    if chosen.outcome == "failed":
        return
    device = pick_device(name)
    if device.type == "cpu" and name == "auto":
        advice = why_no_gpu()
        yield Finding("gpu", advice.text, "warning" if advice.gpu_unused else "ok")
    for title, check in CHECKS.items():
        yield _attempt(title, partial(check, device))


def _attempt(name: str, find: Callable[[], str], otherwise: Literal["warning", "failed"] = "failed") -> Finding:
    try:
        return Finding(name, find())
    except Exception as error:  # Whatever went wrong is the finding.
        return Finding(name, describe(error), otherwise)


def _installed(library: str) -> str:
    try:
        return f"{library} {metadata.version(library)}"
    except metadata.PackageNotFoundError:
        return ""


def _try_cache() -> str:
    folder = cache_root()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
    except OSError as error:
        raise OSError(f"Cannot write to {folder}: {error.strerror}. Set PAIR_MINER_CACHE to another folder.") from error
    return f"{folder}, with {shutil.disk_usage(folder).free / 1e9:,.0f} GB free"


def _torch_build() -> str:
    import torch

    built_for = {"CUDA": torch.version.cuda, "ROCm": torch.version.hip}
    targets = [f"{name} {version}" for name, version in built_for.items() if version]
    targets += ["MPS"] * torch.backends.mps.is_built()
    return f"{torch.__version__}, built for {', '.join(targets) or 'the CPU alone'}"


def _driver() -> str:
    from miner.model.gpu_advice import nvidia_gpus

    gpus = nvidia_gpus()
    return f"NVIDIA {gpus[0].driver}, for {', '.join(gpu.name for gpu in gpus)}" if gpus else "no NVIDIA driver"


def _devices() -> str:
    import torch

    found = ["cpu"] + ["mps"] * torch.backends.mps.is_available()
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        card = torch.cuda.get_device_properties(index)
        found.append(
            f"cuda:{index} ({card.name}, {card.total_memory / 1e9:.0f} GB, capability {card.major}.{card.minor})"
        )
    return ", ".join(found)


def _chosen_device(name: str) -> str:
    from miner.model.capabilities import capabilities
    from miner.model.devices import describe_device, pick_device

    device = pick_device(name)
    precision = str(capabilities(device).half_precision or "float32").removeprefix("torch.")
    return f"{describe_device(device)}, training in {precision}"
