"""The files of a run's images: where they are now, and which other files are copies of them."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from miner.data.catalog import Catalog, load_catalog
from miner.data.digests import file_digest
from miner.errors import InputError
from miner.progress import Progress
from miner.runs.run import Run
from miner.runs.settings import read_settings


def read_own_data(run: Run, from_val: bool, progress: Progress, **changes: Any) -> Catalog:
    """The run's data, or its --val data, as it is today."""
    settings = replace(read_settings(run.settings_file), **changes)
    source = settings.val if from_val and settings.val else settings.data
    return load_catalog(source, settings.for_source(source), labelled=False, progress=progress)


def located(run: Run, images: pd.DataFrame, progress: Progress) -> pd.DataFrame:
    """The run's images, with the `root` that its settings give for data that has moved."""
    roots = images["root"].copy()
    for (from_val, root), rows in images.groupby(["from_val", "root"]):
        if not Path(root).is_dir():
            with suppress(InputError):  # gone altogether, which shows as missing images
                roots[rows.index] = str(read_own_data(run, bool(from_val), progress).root)
    return images.assign(root=roots)


def files_of(images: pd.DataFrame) -> pd.Series:
    return images["root"] + "/" + images["path"]


def catalog_files(catalog: Catalog) -> list[str]:
    """Of the table's rows, and then of the skipped images."""
    return [f"{catalog.root}/{path}" for path in (*catalog.table["path"], *catalog.skipped)]


def copies_in_run(images: pd.DataFrame, files: list[str], digests: list[str] | None = None) -> pd.DataFrame:
    """The run's `images` that have the bytes of one of `files`, each with that file's position as `file`."""
    ours = pd.DataFrame({"file": range(len(files)), "digest": digests or digests_of(files)}, dtype=object)
    recorded = images["digest"].copy()
    if len(unrecorded := files_of(images[recorded == ""])):
        # Format 1 kept no digests. Only files of the same size can be copies, so the rest are not read.
        candidates = unrecorded[unrecorded.map(_size).isin(set(map(_size, files)))]
        recorded[candidates.index] = digests_of(candidates)
    return ours[ours["digest"] != ""].merge(images.assign(digest=recorded.astype(object))).astype({"file": int})


def digests_of(files: Iterable[str]) -> list[str]:
    """Empty for a file that cannot be read."""

    def digest(file: str) -> str:
        with suppress(OSError):
            return file_digest(file)
        return ""

    return list(map(digest, files))


def _size(file: str) -> int:
    with suppress(OSError):
        return os.stat(file).st_size  # noqa: PTH116 - making a Path costs more than the call
    return -1
