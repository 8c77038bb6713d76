"""Choosing the device, and the precision that suits it."""

import os

import torch

from miner.errors import InputError


def pick_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    if name == "cuda":
        name += f":{os.environ.get('LOCAL_RANK', 0)}"  # torchrun starts one process for each GPU
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:160]
        raise InputError(f"The device {name!r} cannot be used ({cause}). Try --device auto.") from error
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


def half_precision(device: torch.device) -> torch.dtype | None:
    """The type for mixed precision, which pays on CUDA only."""
    if device.type != "cuda":
        return None
    return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16


def mixed_precision(device: torch.device) -> torch.autocast:
    half = half_precision(device)
    return torch.autocast("cuda", half) if half else torch.autocast("cpu", enabled=False)
