"""Which errors are the user's to fix, and which are bugs."""


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause. Any other ValueError is a bug."""


def is_out_of_memory(error: BaseException) -> bool:
    """Torch reports it as a RuntimeError, in words that differ between the CPU, CUDA and MPS."""
    words = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(w in str(error) for w in words))


def explain(error: BaseException) -> str | None:
    """What to tell the user about a failure that is not a bug. None for a bug, which needs its traceback."""
    if isinstance(error, InputError | OSError | FloatingPointError):
        return str(error)
    if is_out_of_memory(error):
        return " ".join(["Ran out of memory.", *getattr(error, "__notes__", ["Free some, or use less data."])])
    return None


def describe(error: BaseException) -> str:
    """Any failure in a line, a bug included."""
    return explain(error) or f"{type(error).__name__}: {error}"


def cannot_read(path: object, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}.")
