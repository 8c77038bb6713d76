"""Looking at a user's data and settings, and starting a run on them."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import count
from pathlib import Path

from miner.dashboard.queries.selection import read_selection
from miner.data.catalog import Catalog
from miner.data.digests import file_digest
from miner.data.images import UnreadableImage, thumbnail_bytes
from miner.data.inspection import Inspection, inspect_catalog
from miner.data.labels import column_names
from miner.data.leaks import copies_of
from miner.data.options import DEMO
from miner.data.splits import given_roles, has_match, plan_split
from miner.errors import InputError
from miner.mining.arrays import spread_evenly
from miner.model import checks
from miner.processes import call_in_child
from miner.progress import Progress, silent
from miner.review.corrected import corrected_settings
from miner.runs.launch import start_detached
from miner.runs.run import Run, RunError, runs_folder
from miner.runs.settings import BUILTIN_BACKBONE, Settings, read_settings
from miner.runs.status import read_status
from miner.training.dataset import read_catalogs
from miner.training.limits import check_image_limit

SAMPLES = 12
LABELS_FOLDER = "corrected-labels"  # in the runs folder, as a run may outlive the one that its labels came from


@dataclass(frozen=True)
class Sample:
    path: str
    identity: str
    thumbnail: bytes


@dataclass(frozen=True)
class Preview:
    data: Inspection
    validation: Inspection | None  # of the data given for validation
    samples: list[Sample]
    trainable: int  # the training images that have a match
    trainable_identities: int
    problem: str  # why no run can start; empty if one can


def preview_data(settings: Settings, *, read_images: bool, progress: Progress = silent) -> Preview:
    """Only a sample of the images is opened, unless one of them is broken or `read_images` asks for all."""

    def inspect(catalog: Catalog, val_fraction: float) -> tuple[Inspection, list[Sample]]:
        samples = _samples(catalog)
        open_all = read_images or len(samples) < min(SAMPLES, len(catalog.table))
        inspection = inspect_catalog(
            catalog, read_images=open_all, val_fraction=val_fraction, seed=settings.seed, progress=progress
        )
        return inspection, samples

    catalog, *given = _read_naming_the_field(settings, progress)
    val_fraction = 0 if given else settings.val_fraction
    data, samples = inspect(catalog, val_fraction)
    validation = inspect(given[0], 0)[0] if given else None
    problem = ""
    if not data.planned:
        problem = data.notes[-1] if data.images else "None of these images can be read."
    elif validation and not validation.images:
        problem = "None of the images in --val can be read."
    elif given and _only_copies(given[0], catalog):
        problem = "Every image in --val is a copy of a training image, so none is left to validate on."
    table = catalog.table[~catalog.table["path"].isin(data.skipped)]
    training = table[:0] if problem else table[plan_split(table, val_fraction, settings.seed) == "train"]
    trained = training["identity"][has_match(training)]
    return Preview(data, validation, samples, len(trained), trained.nunique(), problem)


def label_columns(data: str) -> list[str] | None:
    """The columns of a label file. None for anything else."""
    file = Path(data).expanduser()
    try:
        return _columns(file, file.stat().st_mtime_ns) if data != DEMO and file.is_file() else None
    except InputError, OSError:  # the inspection says why
        return []


@cache
def devices() -> dict[str, str]:
    return call_in_child(checks.list_devices, check=lambda: None)


def check_network(settings: Settings) -> None:
    """Refuse a backbone, size or device that would fail the run. It takes seconds, so the safe ones are not tried."""
    usual = settings.backbone in (None, BUILTIN_BACKBONE) and settings.device in ("auto", "cpu")
    if not usual or (settings.init and settings.size):
        anchored = settings.anchored(Path.cwd())
        _check_network(anchored.backbone, anchored.init, settings.size, settings.device)
    if settings.init and not _has_weights(Run(Path(settings.init))):
        raise InputError(f"{settings.init} has no trained weights to start from. Check --init.")


def runs_with_weights() -> list[str]:
    """The folders of the runs that a new one can start from."""
    folders = (runs_folder() / name for name in read_selection("").states)
    return [str(folder) for folder in folders if _has_weights(Run(folder))]


def free_name(wanted: str) -> str:
    """A name like `wanted` that no run has."""
    stem = re.sub(r"[^\w.-]+", "-", wanted).strip("-.")[:90] or "run"
    names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in names if not (runs_folder() / name).exists())


def name_for(data: str) -> str:
    path = Path(data)
    return free_name(path.parent.name if os.path.isfile(path) else path.name)  # noqa: PTH113 - Path.is_file can raise


def holds_corrected_labels(data: str) -> bool:
    return Path(data).is_relative_to(runs_folder() / LABELS_FOLDER)


def settings_with_corrected_labels(run: Run) -> Settings:
    """Writes the run's corrected labels, in a folder that is new for each version of them."""
    status = read_status(run)
    folder = runs_folder() / LABELS_FOLDER / f"{status.uid[:8]}-{status.labels_version}" / f"{run.name}-corrected"
    settings, in_force = corrected_settings(run, folder), read_settings(run.settings_file)
    # As a label file, the demo's drawings would be taken for photos and get another network.
    return replace(settings, backbone=in_force.backbone, size=in_force.size) if status.synthetic else settings


def can_be_replaced(name: str) -> bool:
    """Whether the run failed before it held anything to lose."""
    view = read_selection(name).view if name else None
    return bool(view and view.status.state == "failed" and not (view.status.epochs_done or view.status.labels_version))


def start_run(name: str, settings: Settings, *, retried: str = "") -> Run:
    """Check everything afresh, then start. Under the name of the run that is `retried`, it takes that one's place."""
    replaces = name == retried and can_be_replaced(name)
    folder = runs_folder() / name if replaces else _new_folder(name)
    preview = preview_data(settings, read_images=False)
    if preview.problem:
        raise InputError(preview.problem)
    check_image_limit(settings, preview.trainable)
    check_network(settings)
    if replaces:
        Run(folder).delete()
    return start_detached(folder, settings)


def start_audit(name: str, settings: Settings, embeddings: str) -> Run:
    """A run from embeddings that the user already has. It is finished when this returns."""
    from miner.loops.auditing import audit_files  # it loads the solvers, which no page needs

    return Run.open(audit_files(_new_folder(name), settings, embeddings).folder)


def _new_folder(name: str) -> Path:
    if not re.fullmatch(r"\w([\w .-]{0,98}[\w-])?", name):
        raise InputError("“Run name” becomes a folder's name: use up to 100 letters, digits, spaces, dots and dashes.")
    if (runs_folder() / name).exists():
        raise InputError(f"The name “{name}” is taken. Choose another “Run name”.")
    return runs_folder() / name


def _read_naming_the_field(settings: Settings, progress: Progress) -> list[Catalog]:
    for name in ("images", "boxes"):
        if (path := getattr(settings, name)) and not os.path.exists(path):  # noqa: PTH110 - Path.exists can raise
            raise InputError(f"--{name}: There is no file or folder {path!r}.")
    try:
        return read_catalogs(settings, progress)
    except InputError as error:
        if not settings.val:
            raise
        read_catalogs(replace(settings, val=None), progress)  # raises if the fault is in the data itself
        raise InputError(f"--val: {error}") from error


def _only_copies(validation: Catalog, data: Catalog) -> bool:
    """Files are read only if each validation file has the size of a training file, which other photos do not."""
    training = data.table[given_roles(data.table) == "train"]
    files = [validation.root / path for path in validation.table["path"]]
    training_files = [data.root / path for path in training["path"]]
    sizes = {file.stat().st_size for file in files}
    if not sizes <= {file.stat().st_size for file in training_files}:
        return False
    seen = training.assign(
        digest=[file_digest(file) if file.stat().st_size in sizes else "" for file in training_files]
    )
    return bool(copies_of(validation.table.assign(digest=list(map(file_digest, files))), seen).all())


def _has_weights(run: Run) -> bool:
    try:
        return run.checkpoint_file(read_status(run).epochs_done).exists()
    except RunError:
        return False


@lru_cache(maxsize=8)
def _columns(file: Path, written: int) -> list[str]:
    return column_names(file)


@lru_cache(maxsize=32)  # a refusal is not kept, so it is tried again
def _check_network(*choices: str | None) -> None:
    call_in_child(checks.check_network, *choices, check=lambda: None)


def _samples(catalog: Catalog) -> list[Sample]:
    crops, table, samples = catalog.crops(), catalog.table, []
    for row in spread_evenly(len(crops), SAMPLES):
        try:
            samples.append(
                Sample(table.path[row], table.identity[row], thumbnail_bytes(*crops[row], catalog.box_margin))
            )
        except UnreadableImage:
            continue  # a sample shows what a run would train on, and a run skips these
    return samples
