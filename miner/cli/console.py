"""What commands share: settings from flags, results on stdout, and notes and progress bars on stderr."""

import argparse
import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

from miner.errors import InputError
from miner.outputs import replacing
from miner.progress import Progress
from miner.runs.settings import Settings


def with_flags(settings: Settings, arguments: argparse.Namespace) -> Settings:
    given = {setting.name: getattr(arguments, setting.name, None) for setting in fields(Settings)}
    return replace(settings, **{name: value for name, value in given.items() if value is not None})


def print_csv(text: str) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # a redirected Windows console is not UTF-8
    sys.stdout.write(text)


def note(lines: Iterable[str]) -> None:
    from tqdm import tqdm

    for line in lines:
        tqdm.write(line, file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar that follows the current task. A log gets none."""
    from tqdm import tqdm

    with tqdm(leave=False, disable=None, dynamic_ncols=True, unit="", miniters=1) as bar:
        current = None

        def show(task: str, done: int, total: int) -> None:
            nonlocal current
            if (task, total) != current:
                current = task, total
                bar.set_description(task, refresh=False)
                bar.reset(total)
            bar.update(done - bar.n)

        yield show


@contextmanager
def writing(file: Path) -> Iterator[Path]:
    """A path to write the result to. A bad place fails before the work, and failed work leaves an old file whole."""
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give -o the name of a file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.touch()
        yield draft
