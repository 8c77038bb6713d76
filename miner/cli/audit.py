"""The command that makes a run from embeddings alone."""

import shlex
from argparse import Namespace

from miner.cli.console import note, progress_bar, with_flags
from miner.runs.settings import Settings


def audit(arguments: Namespace) -> None:
    """Make a run from ready embeddings, to see their hardest pairs and label errors."""
    from miner.loops.auditing import audit_files

    with progress_bar() as bar:
        done = audit_files(arguments.run, with_flags(Settings(), arguments), arguments.embeddings, bar)
    run, runs = shlex.quote(str(arguments.run)), shlex.quote(str(arguments.run.parent))
    note([*done.notes, f"Made {run}. See it with `pair-miner dashboard --runs {runs}` or `pair-miner suspects {run}`."])
