"""A backbone that the user's own function builds, named as package.module:function."""

import pkgutil
import re
import sys
import traceback
from importlib.util import find_spec
from itertools import accumulate
from pathlib import Path

from torch import nn

from miner.errors import InputError
from miner.model.pretrained import first_line
from miner.runs.run import Run


def names_a_function(backbone: str) -> bool:
    """Also a file's path before the colon, so that it gets a message about modules."""
    return bool(re.fullmatch(r"([\w.]+|.*\.py):[\w.]+", backbone))


def call_user_function(name: str) -> nn.Module:
    try:
        _check_importable(name.rpartition(":")[0])
        module = pkgutil.resolve_name(name)()
    except InputError:
        raise
    except Exception as error:  # It is the user's code, so it may raise anything.
        raise InputError(f"The backbone {name} cannot be built: {describe_failure(error)}") from error
    if not isinstance(module, nn.Module):
        raise InputError(f"The backbone {name} must return a torch.nn.Module, not {type(module).__name__}.")
    return module


def describe_failure(error: Exception) -> str:
    """The error and, in place of a traceback, the last line on its way that is not a library's or ours."""
    not_theirs = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(not_theirs)]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {first_line(error)}{where}"


def _check_importable(module: str) -> None:
    """Finds the module on Python's path, checking each package on the way before that is imported.

    Runs get passed around, and a checkpoint names its function. So a run's folder must not supply the code too.
    """
    if module.endswith(".py"):
        raise InputError(f"Name a module and not a file: {Path(module).stem}:function, with its folder in PYTHONPATH.")
    if (top := module.partition(".")[0]) in sys.stdlib_module_names:
        raise InputError(f"The backbone's module {top} has the name of one in Python's standard library. Rename it.")
    for package in accumulate(module.split("."), "{}.{}".format):
        if not (spec := find_spec(package)):
            raise InputError(
                f"Python cannot find the backbone's module {package}. Install it, or add its folder to PYTHONPATH."
            )
        for place in filter(None, [spec.origin, *(spec.submodule_search_locations or ())]):
            path = Path(place).absolute()
            for folder in (path, *path.parents, *path.resolve().parents):
                if Run(folder).database_file.is_file():
                    raise InputError(
                        f"The backbone's module {package} is inside the run {folder}, and code is never imported "
                        "from a run. If you trust it, copy it to a folder of your own in PYTHONPATH."
                    )
