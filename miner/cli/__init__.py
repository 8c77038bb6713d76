"""The `pair-miner` command. Each action imports what it needs when it runs, so that the quick ones start quickly."""

import atexit
import io
import os
import sys
from contextlib import suppress
from typing import NoReturn

from miner.cli.parser import build_parser
from miner.errors import InputError, explain
from miner.garbage import collect_garbage_less_often
from miner.mining.cancelling import has_abandoned_work


def run() -> NoReturn:
    # Torch's idle threads spin by default. With a browser on the same cores, that made epochs ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # redirected output on Windows is in a code page that lacks most names
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    collect_garbage_less_often()
    code: int | None = None
    # Registered first, so it runs after the libraries' own handlers. Freeing torch's objects would take half a second.
    atexit.register(lambda: code is None or _exit_now(code))
    code = main()
    if has_abandoned_work():  # Python would wait for it
        _exit_now(code)
    sys.exit(code)


def _exit_now(code: int) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):  # a closed pipe
            stream.flush()
    os._exit(code)


def main(argv: list[str] | None = None) -> int:
    """The exit code. A bug is raised, with its traceback."""
    arguments = build_parser().parse_args(argv)
    try:
        arguments.action(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"pair-miner: {message}", file=sys.stderr)
        return 2 if isinstance(error, InputError | OSError) else 1
    return 0
