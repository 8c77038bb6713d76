"""A run's labels with the verdicts applied, as a label file that `train` reads. The user's files are only read."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from miner.data.labels import LabelFile, read_label_file
from miner.data.words import count_of, some_of
from miner.names import BOX_COLUMNS
from miner.runs.history import read_images
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import apply_verdicts, merged_names, read_verdicts
from miner.spreadsheets import guarded, to_csv


class CorrectedFile(NamedTuple):
    content: bytes
    rows: int
    root: str  # the folder that its image names start from
    notes: list[str]


def corrected_labels(run: Run, *, validation: bool = False) -> tuple[pd.DataFrame, str]:
    file = corrected_file(run, validation)
    return pd.read_csv(io.BytesIO(file.content), dtype=str, keep_default_na=False, encoding="utf-8-sig"), file.root


def corrected_file(run: Run, validation: bool = False) -> CorrectedFile:
    """The labels of the run's data, or of its `--val` data, as CSV."""
    given = read_images(run)
    if given.empty:
        raise RunError(f"{run.folder} has not read its images yet.")
    settings = None if read_status(run).own_loop else read_settings(run.settings_file)
    if validation and not (settings and settings.val):
        raise RunError(f"{run.folder} was not given --val data.")
    verdicts = read_verdicts(run)
    merged = merged_names(given, verdicts)
    images = _changes(given, apply_verdicts(given, verdicts), merged)
    images = images[images["from_val"] == validation]

    source = settings and Path(settings.val if validation and settings.val else settings.data)
    if settings and source and source.is_file() and not settings.identity_prefix:
        text, rows = _in_own_columns(read_label_file(source, settings, []), images, merged)
    else:
        text, rows = _in_our_columns(images)
    # Excel needs the byte-order mark to see UTF-8.
    return CorrectedFile(text.encode("utf-8-sig"), rows, images["root"].iloc[0], _notes(images))


def _changes(given: pd.DataFrame, corrected: pd.DataFrame, merged: dict[str, str]) -> pd.DataFrame:
    """The corrected images, and whether each is `moved`, `resplit` or `left_out`.

    An image that joins an individual on the other side of validation changes its split with it. Where the two sides
    are two files, it can only leave its own.
    """
    crossed = (corrected["role"] != given["role"]) & corrected["role"].isin(["train", "val"])
    in_two_files = bool(given["from_val"].any())
    resplit = crossed & (not in_two_files and bool((given["split"] == "val").any()))
    return corrected.assign(
        split=corrected["split"].mask(resplit, corrected["role"]),
        moved=corrected["identity"] != given["identity"].map(lambda name: merged.get(name, name)),
        resplit=resplit,
        left_out=(corrected["role"] == "excluded") | (crossed & in_two_files),
    )


def _notes(images: pd.DataFrame) -> list[str]:
    changes = {
        "Given another split": images["path"][images["resplit"]],
        "Left out": images["path"][images["left_out"] & (images["role"] != "excluded")],
    }
    return [
        f"{change}, so that no individual is in both train and val: {count_of(len(paths), 'image')} ({some_of(paths)})."
        for change, paths in changes.items()
        if len(paths)
    ]


def _in_our_columns(images: pd.DataFrame) -> tuple[str, int]:
    kept = images[~images["left_out"]]
    filled = [name for name in ("split", "view", "encounter", *BOX_COLUMNS) if (kept[name].dropna() != "").any()]
    return to_csv(kept[["path", "identity", *filled]]), len(kept)


def _in_own_columns(labels: LabelFile, images: pd.DataFrame, merged: dict[str, str]) -> tuple[str, int]:
    """The user's table, in which only the cells that a verdict changes are ours."""
    sheet, listed = labels.sheet, labels.table
    changed = _by_row(labels, images)
    renamed = listed["identity"].map({old: new for old, new in merged.items() if old != new}).dropna()
    identities = renamed.to_dict() | changed["identity"][changed["moved"]].to_dict()  # a skipped image is renamed too
    rows = sheet.as_written()
    splits = _split_cells(labels, changed["split"][changed["resplit"]])
    for role, cells in (("identity", identities), ("split", splits)):
        for position in sheet.positions(role):
            for row, cell in cells.items():
                rows[row][position] = guarded(cell)
    for row in changed.index[changed["left_out"]]:
        del rows[row]
    text = io.StringIO()
    csv.writer(text).writerows(rows.values())
    return text.getvalue(), len(rows) - (sheet.header_row is not None)


def _by_row(labels: LabelFile, images: pd.DataFrame) -> pd.DataFrame:
    """The changed images, by the number of each row of the file that lists them."""
    listed = labels.table.reindex(columns=["path", *BOX_COLUMNS]).assign(row=labels.table.index)
    changed = images["moved"] | images["resplit"] | images["left_out"]
    has_several_boxes = images["path"].duplicated(keep=False)  # a photo of two animals has a row for each
    found = pd.concat(
        [
            listed[["path", "row"]].merge(images[changed & ~has_several_boxes], on="path"),
            listed.merge(images[changed & has_several_boxes], on=["path", *BOX_COLUMNS]),
        ]
    )
    if len(found.drop_duplicates(["path", *BOX_COLUMNS])) < changed.sum():
        raise RunError(
            f"{labels.sheet.path} no longer lists every image that has a verdict, among those in {labels.root}."
        )
    return found.set_index("row")


def _split_cells(labels: LabelFile, splits: pd.Series) -> dict[int, str]:
    """Each split in the file's own word for it, such as Training, or 1 in a column is_val."""
    words: dict[str, str] = {}
    for position in labels.sheet.positions("split"):
        words = labels.sheet.cells[position].groupby(labels.table["split"]).first().to_dict()
    return {row: words.get(split, split) for row, split in splits.items()}
