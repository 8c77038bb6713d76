"""Choosing the device, and describing it."""

import os

import torch

from miner.errors import InputError
from miner.model.gpu_advice import cuda_build_fits, why_no_gpu


def pick_device(name: str) -> torch.device:
    """The device for this process, made current and tried. `why_no_gpu` says why "auto" gave the CPU."""
    if name == "auto":
        has_cuda = torch.cuda.is_available() and cuda_build_fits(0)
        name = "cuda" if has_cuda else "mps" if torch.backends.mps.is_available() else "cpu"
    device = parse_device(name)
    if device.type == "mps" and not torch.backends.mps.is_available():
        raise InputError("The device 'mps' cannot be used: it needs an Apple silicon Mac with a recent macOS.")
    if device.type == "cuda":
        device = _own_gpu(first=device.index or 0)
    try:
        if device.type == "cuda":
            torch.cuda.set_device(device)
        torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:160]
        raise InputError(f"The device {name!r} cannot be used ({cause}). --device cpu trains without it.") from error
    return device


def parse_device(name: str) -> torch.device:
    try:
        return torch.device(name)
    except RuntimeError as error:
        raise InputError(f"There is no device {name!r}. Use auto, cpu, mps, cuda or cuda:N.") from error


def describe_device(device: torch.device) -> str:
    return f"{device} ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else str(device)


def peak_memory(device: torch.device) -> int | None:
    """Bytes of the device's own memory: the most that torch has held, or on MPS what it holds now."""
    module = torch.get_device_module(device)
    if device.type == "mps":
        return module.driver_allocated_memory()
    return module.max_memory_reserved(device) if hasattr(module, "max_memory_reserved") else None


def tune_for_training() -> None:
    """Lets cuDNN time its algorithms and keep the fastest. It is a global setting, so only for our own process."""
    torch.backends.cudnn.benchmark = True


def _own_gpu(first: int) -> torch.device:
    """Under torchrun, a machine's processes take one GPU each, counting from `first`."""
    if not torch.cuda.is_available():
        raise InputError(f"The device 'cuda' cannot be used. {why_no_gpu().text} --device cpu trains without it.")
    processes, count = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), torch.cuda.device_count()
    if first + processes > count:
        wanted = (
            f"{processes} processes need a GPU each from cuda:{first} on"
            if processes > 1
            else f"cuda:{first} was asked for"
        )
        raise InputError(f"Too few GPUs: {wanted}, but the last that torch sees is cuda:{count - 1}.")
    index = first + int(os.environ.get("LOCAL_RANK", 0))
    if not cuda_build_fits(index):
        raise InputError(f"The device 'cuda:{index}' cannot be used. {why_no_gpu(index).text}")
    return torch.device("cuda", index)
