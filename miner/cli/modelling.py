"""Commands that look at data, or put a run's model to use on it."""

import json
from argparse import Namespace
from dataclasses import asdict

from miner.cli.console import note, progress_bar, with_flags
from miner.runs.run import Run
from miner.runs.settings import Settings


def inspect(arguments: Namespace) -> None:
    """Report what the data holds, and how a run would use it."""
    from miner.data.catalog import load_catalog
    from miner.data.inspection import inspect_catalog

    settings, read_images = with_flags(Settings(), arguments), not arguments.labels_only
    with progress_bar() as bar:
        catalog = load_catalog(settings.data, settings, check_files=read_images, progress=bar)
        inspection = inspect_catalog(
            catalog, read_images=read_images, val_fraction=settings.val_fraction, seed=settings.seed, progress=bar
        )
    print(json.dumps(inspection.to_json(), indent=2) if arguments.json else inspection.to_text())


def evaluate(arguments: Namespace) -> None:
    """Score a run's model on labelled data."""
    from miner.data.catalog import load_catalog

    run, settings = Run.open(arguments.run), with_flags(Settings(), arguments)
    with progress_bar() as bar:
        catalog = load_catalog(settings.data, settings, progress=bar)
        from miner.training import evaluation
        from miner.training.model import Model

        scores = evaluation.evaluate(Model.load(run, settings.device), catalog, arguments.split, bar)
    note(scores.notes)
    print(json.dumps(asdict(scores), indent=2) if arguments.json else scores.to_text())
