"""Which files are a run's own, and the arrays that commands keep beside a checkpoint to save work."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from miner.outputs import replacing
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings


def belongs_to_run(run: Run, file: Path) -> bool:
    """Whether Pair Miner keeps, or may come to keep, a file there. The user's own can lie at the top of the folder."""
    file, run = file.resolve(), Run(run.folder.resolve())
    folders = run.epochs_folder, run.snapshots_folder, run.checkpoints_folder, run.tensorboard_folder
    if any(map(file.is_relative_to, folders)):
        return True
    own = run.database_file, run.thumbnails_file, run.settings_file, run.lock_file, run.log_file
    return file.with_name(file.name.removesuffix("-journal")) in own


def source_files(run: Run) -> list[str]:
    """Every file outside the run that it was made from."""
    images = read_images(run).query("root != ''")
    files = (images["root"] + "/" + images["path"]).tolist()
    if run.settings_file.exists():
        settings = read_settings(run.settings_file)
        files += filter(None, [settings.data, settings.val, settings.boxes])
        if settings.backbone and Path(settings.backbone).is_absolute():
            files += map(str, Path(settings.backbone).glob("*"))
    return files


def read_cached(run: Run, epoch: int, name: str) -> dict[str, np.ndarray]:
    """Empty if nothing is cached, or if the file is damaged."""
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(_cache_file(run, epoch, name)) as arrays:
        return dict(arrays)
    return {}


def write_cached(run: Run, epoch: int, name: str, arrays: Mapping[str, np.ndarray]) -> None:
    """They are deleted with the epoch's checkpoint. A read-only run keeps none."""
    with suppress(OSError), replacing(_cache_file(run, epoch, name)) as draft:
        np.savez(draft, **arrays)  # type: ignore[arg-type]


def _cache_file(run: Run, epoch: int, name: str) -> Path:
    return run.checkpoint_file(epoch).with_suffix(f".{name}.npz")
