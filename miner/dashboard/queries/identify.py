"""Matching a user's photos. The model runs in a command of its own, as the dashboard never loads torch."""

import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.data.images import thumbnail_bytes
from miner.data.words import is_image_name
from miner.errors import InputError
from miner.runs.launch import COMMAND, COMMAND_FOLDER
from miner.runs.run import Run
from miner.spreadsheets import to_csv, unguarded

MOST_PHOTOS = 200
_VIEW_COLUMN = "view of this photo"  # --view is tried on the run's own data too, where it must match nothing
_ADVICE_ON_A_FLAG = re.compile(r"[:.] give [^.]* with --\w+\.", re.IGNORECASE)


class Photo(NamedTuple):
    name: str
    content: bytes


class ModelVersion(NamedTuple):
    """Matches hold for as long as this stays the same."""

    uid: str
    epoch: int  # of the checkpoint that `identify` takes
    labels_version: int


@dataclass(frozen=True)
class Matches:
    table: pd.DataFrame  # as `pair-miner identify` writes it, with a row for each photo in turn
    thumbnails: list[bytes | None]
    report: dict[str, Any]  # what it prints with --json

    @property
    def tells_strangers(self) -> bool:
        """Whether the threshold for a new individual is better than guessing."""
        return bool(self.report["threshold"] and self.report["threshold"]["separates"])

    def to_csv(self) -> bytes:
        return to_csv(self.table).encode("utf-8-sig")  # Excel needs the mark to see UTF-8


def model_version(view: RunView) -> ModelVersion:
    status = view.status
    return ModelVersion(status.uid, status.best_epoch or status.epochs_done, status.labels_version)


def has_model(view: RunView) -> bool:
    return bool(view.status.epochs_done) or view.run.checkpoint_file(0).exists()


def match_photos(run: Run, photos: list[Photo], side: str = "") -> Matches:
    """`side` is the view that all the photos show. Without it, a run that has views looks for them in the names."""
    if len(photos) > MOST_PHOTOS:
        raise InputError(f"This page takes {MOST_PHOTOS} photos at a time. For more, use `pair-miner identify`.")
    with tempfile.TemporaryDirectory() as scratch:
        folder, result = Path(scratch, "photos"), Path(scratch, "matches.csv")
        paths = [f"{number:04d}/{_file_name(photo.name)}" for number, photo in enumerate(photos)]
        for path, photo in zip(paths, photos, strict=True):
            (folder / path).parent.mkdir(parents=True)
            (folder / path).write_bytes(photo.content)
        listing = folder / "photos.csv"
        listing.write_text(
            to_csv(pd.DataFrame({"image": paths} | ({_VIEW_COLUMN: side} if side else {}))), encoding="utf-8"
        )
        report = _identify(run, str(listing), "-o", str(result), *(["--view", _VIEW_COLUMN] if side else []))
        table = unguarded(pd.read_csv(result, dtype=str, keep_default_na=False))
        table = table.sort_values("image", ignore_index=True)
        problems = zip(paths, table["problem"], strict=True)
        thumbnails = [None if problem else thumbnail_bytes(folder / path) for path, problem in problems]

    def with_own_names(text: str) -> str:
        for path, photo in zip(paths, photos, strict=True):
            text = text.replace(str(folder / path), path).replace(path, photo.name)
        return _ADVICE_ON_A_FLAG.sub(".", text.replace(str(listing), "your photos").replace(str(folder), "your photos"))

    table = table.assign(image=[photo.name for photo in photos], problem=table["problem"].map(with_own_names))
    return Matches(table, thumbnails, report | {"warnings": list(map(with_own_names, report["warnings"]))})


def _file_name(name: str) -> str:
    """Close to the user's, as a view may be read from it, and safe on any disk. The content tells the format."""
    safe = re.sub(r"[^A-Za-z0-9_.-]", "_", PurePosixPath(name).name)[-100:].lstrip(".")
    return safe if is_image_name(safe) else f"{safe or 'photo'}.jpg"


def _identify(run: Run, *arguments: str) -> dict[str, Any]:
    command = [*COMMAND, "identify", str(run.folder), *arguments, "--json"]
    job = subprocess.run(command, cwd=COMMAND_FOLDER, capture_output=True, encoding="utf-8", errors="replace")
    if not job.returncode:
        return json.loads(job.stdout)
    if job.returncode < 0:
        raise InputError("The model's process was killed, perhaps for lack of memory.")
    if refusal := re.search(r"^pair-miner: (.*)", job.stderr, re.MULTILINE | re.DOTALL):
        raise InputError(refusal[1].strip())
    raise RuntimeError(f"pair-miner identify failed:\n{job.stderr}")
