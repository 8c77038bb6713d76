"""What commands share: settings from flags, results on stdout, and notes and progress bars on stderr."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from miner.data.options import DataOptions
from miner.progress import Progress
from miner.runs.settings import Settings


def with_flags(settings: Settings, arguments: argparse.Namespace) -> Settings:
    return replace(settings, **typed_flags(arguments, Settings))


def typed_flags(arguments: argparse.Namespace, kind: type[DataOptions] = DataOptions) -> dict[str, Any]:
    given = {option.name: getattr(arguments, option.name, None) for option in fields(kind)}
    return {name: value for name, value in given.items() if value is not None}


def print_csv(text: str) -> None:
    sys.stdout.write(text)


def print_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts)) + 2
    print("\n".join(f"{name:<{width}}{value}" for name, value in facts.items()))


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
