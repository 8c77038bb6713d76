"""Commands that look at data, or put a run's model to use on it."""

import json
from argparse import Namespace
from contextlib import ExitStack
from dataclasses import asdict
from typing import TYPE_CHECKING

from miner.cli.console import note, print_facts, progress_bar, typed_flags, with_flags
from miner.errors import InputError
from miner.progress import Progress
from miner.runs.run import Run
from miner.runs.settings import Settings

if TYPE_CHECKING:
    from miner.cli.destinations import Inputs
    from miner.inference.gallery import Gallery
    from miner.inference.new_individuals import Threshold
    from miner.inference.preparation import Prepared
    from miner.model.trained import Model

_NO_THRESHOLD = (
    "New individuals are not ranked, as no validation image has a match: see --threshold and --threshold-from."
)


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
    from miner.cli.destinations import has_header, writing
    from miner.inference import evaluation
    from miner.inference.preparation import read_as_trained
    from miner.spreadsheets import to_csv

    run = Run.open(arguments.run)
    model = _load_model(run, arguments)
    with progress_bar() as bar, ExitStack() as stack:
        data = read_as_trained(run, arguments.data, typed_flags(arguments), bar, labelled=True)
        if arguments.output:
            inputs, is_earlier = _inputs(arguments, [run], [data]), has_header(evaluation.COLUMNS)
            draft = stack.enter_context(writing(arguments.output, inputs, is_earlier, force=arguments.force))
        note(data.not_applied.values())
        result = evaluation.evaluate(model, data.catalog, arguments.split, bar)
        if arguments.output:
            draft.write_text(to_csv(result.rows), encoding="utf-8")
    note(result.notes)
    if arguments.json:
        notes = [*data.not_applied.values(), *result.notes]
        print(json.dumps(result.to_json() | data.to_json() | {"notes": notes}, indent=2))
    else:
        print_facts(result.facts() | {name.capitalize(): words for name, words in data.summary().items()})


def embed(arguments: Namespace) -> None:
    """Write the embeddings of any images, labelled or not."""
    import numpy as np

    from miner.cli.destinations import has_arrays, writing
    from miner.inference.embedding import embed_catalog
    from miner.inference.preparation import read_as_trained

    run = Run.open(arguments.run)
    model = _load_model(run, arguments)
    with progress_bar() as bar:
        data = read_as_trained(run, arguments.data, typed_flags(arguments), bar, labelled=False, needs=["boxes"])
        inputs, is_earlier = _inputs(arguments, [run], [data]), has_arrays("embeddings", "paths")
        with writing(arguments.output, inputs, is_earlier, force=arguments.force) as draft, draft.open("wb") as file:
            note(data.not_applied.values())
            embedded = embed_catalog(model, data.catalog, bar, exact=True)
            np.savez(file, embeddings=embedded.embeddings, paths=embedded.catalog.table["path"].to_numpy(str))
    done = f"Embedded {len(embedded.embeddings):,} images with the {model.checkpoint} checkpoint."
    note([*embedded.catalog.all_notes(), *data.sentences(), done])


def identify(arguments: Namespace) -> None:
    """Write the five likeliest identities of each image."""
    from miner.cli.destinations import has_header, writing
    from miner.inference import identification
    from miner.inference.embedding import embed_catalog
    from miner.inference.gallery import data_gallery, run_gallery, with_views
    from miner.inference.preparation import read_queries_and_gallery
    from miner.inference.submission import Sample
    from miner.spreadsheets import to_csv

    _check_threshold_flags(arguments)
    runs = [Run.open(folder) for folder in (arguments.run, arguments.threshold_from) if folder]
    model, typed = _load_model(runs[0], arguments), typed_flags(arguments)
    with progress_bar() as bar:
        data, given = read_queries_and_gallery(model.run, arguments.data, arguments.gallery, typed, bar)
        paths = [*data.catalog.table["path"], *data.catalog.skipped]
        sample = Sample(arguments.submission, paths) if arguments.submission else None
        inputs = _inputs(arguments, runs, [data, *filter(None, [given])])
        is_earlier = sample.was_filled_as if sample else has_header(identification.COLUMNS)
        with writing(arguments.output, inputs, is_earlier, force=arguments.force) as draft:
            warnings = [*data.not_applied.values(), *(given.not_applied.values() if given else ())]
            note(warnings)
            queries = embed_catalog(model, data.catalog, bar, allow_unreadable=True)
            gallery = data_gallery(model, given.catalog, bar) if given else run_gallery(model, bar)
            if typed.get("view") and not given:
                gallery = with_views(gallery, model.run, typed["view"], bar)
            by_view = bool((queries.catalog.table["view"] != "").any())
            threshold, later = _threshold(arguments, model, gallery, by_view, bar)
            table = identification.identify(queries, gallery, threshold.value if threshold else None, bar)
            table, notes = sample.fill(table) if sample else (table, [])
            draft.write_text(to_csv(table), encoding="utf-8")

    later = [*gallery.warnings, *identification.view_warnings(queries.catalog.table, gallery.table), *later]
    notes = [
        *queries.catalog.all_notes(),
        *notes,
        *gallery.notes,
        *data.sentences(),
        *(given.sentences("Gallery") if given else ()),
    ]
    images, identities = len(gallery.table), gallery.table["identity"].nunique()
    matched = f"Matched with the {model.checkpoint} checkpoint against {images:,} images of {identities:,} identities."
    note([*notes, *later, matched, threshold.text if threshold else _NO_THRESHOLD])
    if arguments.json:
        report = {"checkpoint": model.checkpoint, "gallery_images": images, "gallery_identities": identities}
        details = {"threshold": threshold and asdict(threshold), "warnings": warnings + later, "notes": notes}
        print(json.dumps(report | data.to_json() | details, indent=2))


def export(arguments: Namespace) -> None:
    """Write the model as a folder that loads without Pair Miner."""
    from miner.cli.destinations import Inputs
    from miner.inference import export
    from miner.model.trained import Model

    model = Model.load(Run.open(arguments.run), "cpu")
    Inputs([model.run]).protect(arguments.output, *(arguments.output / name for name in export.FILES))
    export.export(model, arguments.output, force=arguments.force)
    note([f"Exported the {model.checkpoint} checkpoint. {arguments.output / 'embed.py'} loads it."])


def _load_model(run: Run, arguments: Namespace) -> Model:
    from miner.model.trained import Model

    return Model.load(run, arguments.device or "auto")


def _inputs(arguments: Namespace, runs: list[Run], data: list[Prepared]) -> Inputs:
    from miner.cli.destinations import Inputs
    from miner.inference.run_images import catalog_files

    named = [getattr(arguments, name, None) for name in ("data", "boxes", "gallery", "submission")]
    return Inputs(runs, [*named, *(file for each in data for file in catalog_files(each.catalog))])


def _check_threshold_flags(arguments: Namespace) -> None:
    if not 0 <= (arguments.new_fraction or 0) <= 1:
        raise InputError(f"--new-fraction must be from 0 to 1, not {arguments.new_fraction}.")
    if not -1 <= (arguments.threshold or 0) <= 1:
        raise InputError(f"--threshold is a cosine similarity, from -1 to 1, not {arguments.threshold}.")


def _threshold(
    arguments: Namespace, model: Model, gallery: Gallery, by_view: bool, progress: Progress
) -> tuple[Threshold | None, list[str]]:
    """The score of "new individual", and warnings about it."""
    from miner.inference import new_individuals

    own, warnings = new_individuals.own_lookups(model, gallery, by_view, progress, is_runs=not arguments.gallery)
    fit_on = own
    if arguments.threshold_from:
        model = _load_model(Run.open(arguments.threshold_from), arguments)
        fit_on = new_individuals.borrowed_lookups(model, by_view, progress)
    if arguments.threshold is not None:
        return new_individuals.given_threshold(arguments.threshold, own or fit_on), warnings
    if fit_on is None:
        return None, warnings
    is_typed = arguments.new_fraction is not None
    fraction = arguments.new_fraction if is_typed else new_individuals.usual_new_fraction(model)
    keep_best = is_typed or bool(arguments.submission)
    return new_individuals.fitted_threshold(fit_on, own or fit_on, fraction, keep_best=keep_best), warnings
