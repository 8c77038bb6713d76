"""How the solver's inner loops are compiled.

Kernels take their working arrays from the caller, as allocation is slow to compile, and their hot loops index with
unsigned numbers, as a signed index is tested for being negative, which prevents vectorising.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_HELPER_OPTIONS: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}


def kernel(function: Callable[..., Any] | None = None, *, reorder_sums: bool = False) -> Any:
    """Compiled on first use and cached on disk. Kernels release the GIL and share no state.

    A sum of floats is vectorised only with `reorder_sums`.
    """
    if function is None:
        return partial(kernel, reorder_sums=reorder_sums)
    options: dict[str, Any] = _OPTIONS | {"nogil": True, "fastmath": {"reassoc", "contract"} if reorder_sums else False}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # There is nowhere to write the cache.
        return numba.njit(**options)(function)


def helper(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It is cached as a part of them."""
    return numba.njit(**_HELPER_OPTIONS)(function)


def read_only(array: np.ndarray) -> np.ndarray:
    """A view that lets one compiled version of a kernel serve read-only and writable arrays alike."""
    view = array.view()
    view.flags.writeable = False
    return view
