"""What a device can do. Training asks this, and never for the device's type, so that tests reach every branch."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache

import torch


@dataclass(frozen=True)
class Capabilities:
    half_precision: torch.dtype | None  # the type for mixed precision, where that is faster
    pinned_memory: bool  # copies from pinned memory run in the background
    channels_last: bool
    fused_optimiser: bool


# All other devices are asked.
BY_DEVICE_TYPE = {
    "cpu": Capabilities(half_precision=None, pinned_memory=False, channels_last=True, fused_optimiser=True),
    # On Apple's MPS, BatchNorm and pooling give wrong gradients or crash with channels last (pytorch issues 175189
    # and 175190), and a background copy can read memory that has been freed (189690).
    "mps": Capabilities(half_precision=None, pinned_memory=False, channels_last=False, fused_optimiser=False),
}


@cache
def capabilities(device: torch.device) -> Capabilities:
    if known := BY_DEVICE_TYPE.get(device.type):
        return known
    # Emulated bfloat16 is slower than float32. float16 is not, but needs its gradients scaled.
    has_bfloat16 = getattr(torch.get_device_module(device), "is_bf16_supported", None)
    half = None
    if has_bfloat16 and torch.amp.is_autocast_available(device.type):
        half = torch.bfloat16 if has_bfloat16(including_emulation=False) else torch.float16
    return Capabilities(half_precision=half, pinned_memory=True, channels_last=True, fused_optimiser=True)


def mixed_precision(device: torch.device) -> AbstractContextManager[object]:
    half = capabilities(device).half_precision
    return torch.autocast(device.type, half) if half else nullcontext()


def cpu_has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def gradient_scaler(device: torch.device) -> torch.GradScaler:
    """It does nothing unless the device trains in float16."""
    return torch.GradScaler(device.type, enabled=capabilities(device).half_precision == torch.float16)


def scaled_step(scaler: torch.GradScaler, optimiser: torch.optim.Optimizer) -> None:
    """`scaler.step`, which waits for the device to hear of an overflow unless the optimiser is fused.

    Others get zero gradients after an overflow instead, which the device can decide by itself.
    """
    if not scaler.is_enabled() or optimiser.defaults.get("fused"):
        scaler.step(optimiser)
        return
    scaler.unscale_(optimiser)
    gradients = [each.grad for group in optimiser.param_groups for each in group["params"] if each.grad is not None]
    overflowed = ~torch.nn.utils.get_total_norm(gradients).isfinite()
    for gradient in gradients:
        gradient.masked_fill_(overflowed, 0)
    optimiser.step()
