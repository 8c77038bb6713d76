"""Why torch does not use this machine's GPU, and what to install so that it does."""

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

import torch

_AMD_COMPUTE_DEVICE = Path("/dev/kfd")


class NvidiaGpu(NamedTuple):
    name: str
    driver: str  # Empty where it is not known.
    capability: tuple[int, ...] | None  # Old drivers do not tell it.


class Advice(NamedTuple):
    text: str  # Whole sentences.
    gpu_unused: bool  # There is a GPU, so the user should be warned.


class _Build(NamedTuple):
    """One of PyTorch's CUDA builds."""

    name: str
    cuda: int
    oldest_card: tuple[int, int]
    newest_generation: int


_BUILDS = (_Build("cu130", 13, (7, 5), 99), _Build("cu126", 12, (5, 0), 9))
_OLDEST_DRIVER = {12: 525, 13: 580}  # For each major version of CUDA.


def why_no_gpu(index: int = 0) -> Advice:
    """For when `pick_device("auto")` gave the CPU, or the GPU `index` was refused."""
    if torch.cuda.is_available():
        gpu = NvidiaGpu(torch.cuda.get_device_name(index), "", torch.cuda.get_device_capability(index))
        return Advice(f"torch {torch.__version__} has no code for the {gpu.name}. {_remedy(gpu)}", True)
    if platform.system() == "Darwin":
        return Advice("Apple's GPU is unused, as torch finds no MPS. Update macOS, and use an arm64 Python.", True)
    try:
        gpus = nvidia_gpus()
    except subprocess.SubprocessError as error:
        return Advice(f"An NVIDIA driver is installed, but {_failure(error)}. Restart, or reinstall the driver.", True)
    if not gpus and _AMD_COMPUTE_DEVICE.exists():
        return Advice("An AMD GPU needs a ROCm build of torch: see https://pytorch.org/get-started/locally/.", True)
    if not gpus:
        return Advice("No GPU was found: this machine has no NVIDIA or AMD driver.", False)
    gpu, visible = gpus[0], os.environ.get("CUDA_VISIBLE_DEVICES")
    if torch.version.cuda is None:
        cause = f"torch {torch.__version__} was built without CUDA. {_remedy(gpu)}"
    elif not _driver_runs(gpu, int(torch.version.cuda.partition(".")[0])):
        cause = f"torch {torch.__version__} needs a newer driver than {gpu.driver}. {_remedy(gpu)}"
    elif visible is not None:
        cause = f"CUDA_VISIBLE_DEVICES={visible!r} hides it. Unset that variable."
    else:
        cause = "CUDA does not start. Restart the machine; in a container, pass it the GPU (docker run --gpus all)."
    return Advice(f"The {gpu.name} is unused: {cause}", True)


def cuda_build_fits(index: int) -> bool:
    """Whether torch holds code for this GPU: compiled for its generation, or as PTX for any earlier one."""
    targets = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    built = [(kind, (int(major), int(minor))) for kind, major, minor in targets]
    card = torch.cuda.get_device_capability(index)
    fits = (level <= card and (kind == "compute" or level[0] == card[0]) for kind, level in built)
    return any(fits) or not built  # ROCm names its targets otherwise.


def nvidia_gpus() -> list[NvidiaGpu]:
    """As the driver sees them, whatever torch's build. Raises SubprocessError if the driver is broken."""
    try:
        rows = _query("name,driver_version")
    except OSError:
        return []
    try:
        levels: list[tuple[int, ...] | None]
        levels = [tuple(map(int, re.findall(r"\d+", row))) or None for row in _query("compute_cap")]
    except subprocess.CalledProcessError:
        levels = [None] * len(rows)
    parts = (row.rpartition(", ") for row in rows)
    return [NvidiaGpu(name, driver, level) for (name, _, driver), level in zip(parts, levels, strict=True)]


def _query(fields: str) -> list[str]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    return subprocess.run(command, capture_output=True, text=True, timeout=15, check=True).stdout.strip().splitlines()


def _failure(error: subprocess.SubprocessError) -> str:
    said = error.stdout.strip().splitlines() if isinstance(error, subprocess.CalledProcessError) else None
    return f"nvidia-smi says: {said[0].rstrip('.')}" if said else "nvidia-smi does not answer"


def _driver_runs(gpu: NvidiaGpu, cuda: int) -> bool:
    return not gpu.driver or int(gpu.driver.partition(".")[0]) >= _OLDEST_DRIVER.get(cuda, 0)


def _remedy(gpu: NvidiaGpu) -> str:
    card = gpu.capability
    builds = [each for each in _BUILDS if not card or (each.oldest_card <= card and card[0] <= each.newest_generation)]
    if not builds:
        return "It is too old for any current build of torch."
    ready = [build for build in builds if _driver_runs(gpu, build.cuda)]
    build = ready[0] if ready else builds[-1]
    install = f"pip install torch torchvision --index-url https://download.pytorch.org/whl/{build.name}"
    steps = f"`pip uninstall -y torch torchvision` and then `{install}`."
    if ready:
        return f"Run {steps}"
    return f"Update the NVIDIA driver to {_OLDEST_DRIVER[build.cuda]} or later. Then run {steps}"
