"""Commands that look at data, or put a run's model to use on it."""

import json
from argparse import Namespace
from dataclasses import asdict

from miner.cli.console import note, progress_bar, with_flags, writing
from miner.errors import InputError
from miner.runs.run import Run
from miner.runs.settings import Settings, read_settings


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
        from miner.inference import evaluation
        from miner.model.trained import Model

        scores = evaluation.evaluate(Model.load(run, settings.device), catalog, arguments.split, bar)
    note(scores.notes)
    print(json.dumps(asdict(scores), indent=2) if arguments.json else scores.to_text())


def embed(arguments: Namespace) -> None:
    """Write the embeddings of any images, labelled or not."""
    import numpy as np

    from miner.data.catalog import load_catalog
    from miner.model.trained import Model
    from miner.training.dataset import catalog_notes

    settings = with_flags(Settings(), arguments)
    with writing(arguments.output) as draft, progress_bar() as bar, draft.open("wb") as file:
        model = Model.load(Run.open(arguments.run), settings.device)
        catalog, embeddings = model.embed(load_catalog(settings.data, settings, labelled=False, progress=bar), bar)
        np.savez(file, embeddings=embeddings, paths=catalog.table["path"].to_numpy(str))
    note([*catalog_notes(catalog), f"Embedded {len(embeddings):,} images with the {model.checkpoint} checkpoint."])


def identify(arguments: Namespace) -> None:
    """Write the five likeliest identities of each image."""
    from miner.data.catalog import load_catalog
    from miner.inference import identification
    from miner.inference.submission import Sample
    from miner.model.trained import Model
    from miner.spreadsheets import to_csv
    from miner.training.dataset import catalog_notes

    if not 0 <= (arguments.new_fraction or 0) <= 1:
        raise InputError(f"--new-fraction must be from 0 to 1, not {arguments.new_fraction}.")
    if arguments.submission and arguments.submission.resolve() == arguments.output.resolve():
        raise InputError(f"-o would overwrite the sample, {arguments.submission}. Choose another name.")
    run = Run.open(arguments.run)
    model = Model.load(run, arguments.device or "auto")
    trained_with = read_settings(run.settings_file)
    # A competition's box file covers its test images. Other photos may merely share a name with one.
    boxes = trained_with.boxes if arguments.submission else None
    settings = with_flags(Settings(boxes=boxes, box_margin=trained_with.box_margin), arguments)
    sample = Sample(arguments.submission) if arguments.submission else None
    with writing(arguments.output) as draft, progress_bar() as bar:
        queries, embeddings = model.embed(load_catalog(settings.data, settings, labelled=False, progress=bar), bar)
        if arguments.gallery:
            options = Settings(boxes=settings.boxes, box_margin=settings.box_margin)
            gallery = identification.data_gallery(model, load_catalog(arguments.gallery, options, progress=bar), bar)
        else:
            gallery = identification.run_gallery(model, bar)
        judge = Model.load(Run.open(arguments.threshold_from), settings.device) if arguments.threshold_from else model
        threshold, basis = identification.validation_threshold(judge, arguments.new_fraction, bar) or (None, "")
        if threshold is None and arguments.threshold_from:
            raise InputError(f"--threshold-from {arguments.threshold_from} has no validation images to fit it on.")
        table = identification.identify(queries, embeddings, gallery, threshold, bar)
        table, notes = sample.fill(table) if sample else (table, [])
        draft.write_text(to_csv(table), encoding="utf-8")
    identities = gallery.table["identity"].nunique()
    note(
        [
            *catalog_notes(queries),
            *notes,
            f"Matched with the {model.checkpoint} checkpoint against {len(gallery.table):,} images "
            f"of {identities:,} identities.",
            "New individuals are not ranked, as the run has no validation images: see --threshold-from."
            if threshold is None
            else f"A new individual ranks at a score of {threshold:.3f}, fitted on {basis}.",
        ]
    )


def export(arguments: Namespace) -> None:
    """Write the model as a folder that plain torch and timm can load."""
    from miner.inference import export
    from miner.model.trained import Model

    model = Model.load(Run.open(arguments.run), "cpu")
    export.export(model, arguments.output)
    note([f"Exported the {model.checkpoint} checkpoint. {arguments.output / 'embed.py'} loads it."])
