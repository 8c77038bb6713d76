"""What a rank's training batches have produced, kept on their device so that no step waits for a GPU."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining.arrays import as_real_array, is_tensor

# Past this many numbers, the log moves to the host's memory. That is one wait for the GPU in thousands of steps.
_MOST_ON_DEVICE = 2**25


def detached(value: Any, name: str) -> Any:
    """A copy that the loop's later work cannot change, on the same device."""
    return value.detach().float().clone() if is_tensor(value) else as_real_array(value, name).astype(np.float32)


@dataclass
class BatchLog:
    """Keys, such as items or pairs, and a row of values for each."""

    what: str
    _keys: list[Any] = field(default_factory=list)
    _on_device: list[Any] = field(default_factory=list)
    _on_host: list[np.ndarray] = field(default_factory=list)
    _numbers_on_device: int = 0

    def add(self, keys: Any, values: Any) -> None:
        values = detached(values, self.what)
        if values.ndim == 0 or len(keys) != len(values):
            raise InputError(f"{self.what} must have a row for each of {len(keys)}, not shape {tuple(values.shape)}")
        self._keys.append(keys.detach().clone() if is_tensor(keys) else np.array(keys))
        self._on_device.append(values)
        self._numbers_on_device += int(np.prod(values.shape))
        if self._numbers_on_device > _MOST_ON_DEVICE:
            self._move_to_host()

    def take(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each batch's keys and values so far, which leaves the log empty."""
        self._move_to_host()
        batches = [(as_real_array(k, self.what), values) for k, values in zip(self._keys, self._on_host, strict=True)]
        self._keys, self._on_host = [], []
        return batches

    def _move_to_host(self) -> None:
        self._on_host += [as_real_array(values, self.what) for values in self._on_device]
        self._on_device, self._numbers_on_device = [], 0
