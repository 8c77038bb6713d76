"""The `pair-miner` command. Each action imports what it needs when it runs, so that the quick ones start quickly."""

import os
import sys
from typing import NoReturn

from miner.cli.parser import build_parser
from miner.errors import InputError
from miner.mining.cancelling import has_abandoned_work


def run() -> NoReturn:
    code = main()
    if has_abandoned_work():  # Python would wait for it
        os._exit(code)
    sys.exit(code)


def main(argv: list[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    # Torch's idle threads spin by default. With a browser on the same cores, that made epochs ten times slower.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    os.environ.setdefault("KMP_BLOCKTIME", "0")
    try:
        arguments.action(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError, FloatingPointError, MemoryError) as error:
        print(f"pair-miner: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError | OSError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
