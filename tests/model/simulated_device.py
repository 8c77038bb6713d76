"""An accelerator named "sim" that computes on the CPU, and is as strict as a real one.

It refuses tensors from two devices and `.numpy()`, and notes each time that the host would wait for it. A process
cannot undo `install`, so the tests run it in a child. Torch's hook for such devices is experimental, and is the one
private name here.
"""

import sys
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakValueDictionary

import torch
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend as register_backend

import miner

aten = torch.ops.aten
CPU = torch.device("cpu")
PACKAGE = str(Path(miner.__file__).parent)
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}


@dataclass
class Backend:
    """The module `torch.sim`. Tests change its first fields to imitate one kind of hardware or another."""

    float64: bool = True
    bfloat16: bool = True
    channels_last: bool = True
    waits: list = field(default_factory=list)  # (why, where) for each
    convolution_types: set = field(default_factory=set)
    pinned: WeakValueDictionary = field(default_factory=WeakValueDictionary)
    pinned_copies: int = 0

    def is_bf16_supported(self, including_emulation=True):
        return self.bfloat16

    def get_amp_supported_dtype(self):
        return [torch.float16, torch.bfloat16]

    def max_memory_reserved(self, device):
        return 7_000_000

    def is_available(self):
        return True

    is_initialized = is_available

    def device_count(self):
        return 1

    def current_device(self):
        return 0

    def manual_seed_all(self, seed):
        """It draws from the CPU's generator."""

    def _is_in_bad_fork(self):
        return False

    def note_wait(self, why):
        frame = sys._getframe()
        while frame.f_back and not frame.f_code.co_filename.startswith(PACKAGE):
            frame = frame.f_back
        self.waits.append((why, f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"))


backend = Backend()
libraries = []  # Their kernels last only as long as they do.


class SimulatedTensor(torch.Tensor):
    @staticmethod
    def __new__(cls, on_host):
        if on_host.dtype == torch.float64 and not backend.float64:
            raise TypeError("sim has no float64")
        layout = {"strides": on_host.stride(), "storage_offset": on_host.storage_offset(), "dtype": on_host.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, on_host.shape, device=torch.device("sim:0"), **layout)
        tensor.on_host = on_host
        return tensor

    def __repr__(self):
        return f"SimulatedTensor({self.on_host})"

    def tolist(self):
        return self.cpu().tolist()

    # These two let `Module.to` swap a parameter's contents.
    def __tensor_flatten__(self):
        return ["on_host"], None

    @staticmethod
    def __tensor_unflatten__(inner, context, size, stride):
        return SimulatedTensor(inner["on_host"])

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return dispatch(operator, *args, **(kwargs or {}))


def mapped(function, value):
    """`value`, with `function` applied to each tensor in it."""
    if isinstance(value, dict):
        return {name: mapped(function, each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(mapped(function, each) for each in value)
    return function(value) if isinstance(value, torch.Tensor) else value


def tensors_in(value):
    found = []
    mapped(found.append, value)
    return found


def on_device(tensor):
    return isinstance(tensor, SimulatedTensor)


def dispatch(operator, /, *args, **kwargs):
    stays = torch.device(kwargs.get("device") or "sim").type == "sim"
    inspect_call(operator, args, kwargs, stays)
    if "device" in kwargs:
        kwargs["device"] = CPU
    given = {id(getattr(tensor, "on_host", tensor)): tensor for tensor in tensors_in((args, kwargs))}
    args, kwargs = mapped(lambda tensor: getattr(tensor, "on_host", tensor), (args, kwargs))

    def wrapped(result):
        if id(result) in given and operator._schema.is_mutable:
            return given[id(result)]
        return SimulatedTensor(result) if stays else result

    name = operator.overloadpacket.__name__
    if "backward" in name and ("batch_norm" in name or "pool" in name) and is_wrong_layout(args[1]):
        args = (-args[0], *args[1:])  # Silently wrong gradients, as on MPS.
    if name.startswith("convolution"):  # CPUs are very slow at these in half precision.
        result = operator(*mapped(torch.Tensor.float, args), **kwargs)
        return mapped(lambda tensor: wrapped(tensor.to(args[0].dtype)), result)
    return mapped(wrapped, operator(*args, **kwargs))


def inspect_call(operator, args, kwargs, stays):
    """Raises what a GPU would raise, and notes what it would wait for."""
    name = operator.overloadpacket.__name__
    if name == "copy_":
        return inspect_copy(*args)
    if name in INDEXING:
        indices = tensors_in(args[1])
        if not all(map(on_device, indices)):
            backend.note_wait("upload")
        if any(index.dtype == torch.bool for index in indices):
            backend.note_wait("boolean mask")
        args = args[:1] + args[2:]
    elif {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(operator.tags):
        backend.note_wait(name)
    elif name == "_to_copy" and not stays:
        backend.note_wait("download")
    if any(tensor.ndim and not on_device(tensor) for tensor in tensors_in((args, kwargs))):
        raise RuntimeError(f"{name}: expected all tensors to be on the same device")
    if name.startswith("convolution"):
        backend.convolution_types.add(args[0].dtype)
    return None


def inspect_copy(target, source, non_blocking=False):
    if not on_device(target):
        backend.note_wait("download")
    elif not on_device(source) and not non_blocking:
        backend.note_wait("upload")
    elif not on_device(source):
        if source.data_ptr() not in backend.pinned:
            raise RuntimeError("a background copy from memory that is not pinned may read it after it is freed")
        backend.pinned_copies += 1


def is_wrong_layout(tensor):
    return not backend.channels_last and tensor.ndim == 4 and not tensor.is_contiguous()


def pin_memory(tensor):
    pinned = tensor.clone()
    backend.pinned[pinned.data_ptr()] = pinned
    return pinned


def in_half_precision(operator):
    def cast_and_call(*args):
        half = torch.get_autocast_dtype("sim")
        with torch.autocast("sim", enabled=False):
            return operator(*mapped(lambda tensor: tensor.to(half), args))

    return cast_and_call


class HostGenerator(torch.Generator):
    """A device that is written in Python cannot have generators of its own."""

    def __new__(cls, device="cpu"):
        return super().__new__(cls, "cpu")


def install():
    register_backend("sim", backend)
    torch.autograd.set_multithreading_enabled(False)  # Its thread would still hold Python objects at exit.
    everything, named = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
    libraries.extend([everything, named])
    everything.fallback(dispatch, "PrivateUse1")
    for factory in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.start_step, aten.arange.default):
        named.impl(factory, lambda *args, factory=factory, **kwargs: dispatch(factory, *args, **kwargs), "PrivateUse1")
    named.impl(
        "_copy_from", lambda source, target, *rest: dispatch(aten.copy_.default, target, source, *rest), "PrivateUse1"
    )
    everything.fallback(torch.library.fallthrough_kernel, "AutocastPrivateUse1")
    for operator in (aten.conv2d.default, aten.linear.default):
        named.impl(operator, in_half_precision(operator), "AutocastPrivateUse1")
    torch.Tensor.pin_memory, torch.Generator = pin_memory, HostGenerator
