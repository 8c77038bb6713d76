"""A run's labels with the verdicts applied, as a label file that `train` reads. The user's files are only read."""

import csv
import io
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from miner.data.labels import LabelFile, read_label_file
from miner.data.splits import given_roles
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.names import BOX_COLUMNS
from miner.outputs import replacing
from miner.runs.history import read_images
from miner.runs.run import Run, RunError
from miner.runs.settings import Settings, read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import apply_verdicts, merged_names, read_verdicts
from miner.spreadsheets import guarded, to_csv

_ENCODING = "utf-8-sig"  # Excel needs the byte-order mark to see UTF-8


class CorrectedFile(NamedTuple):
    content: bytes
    rows: int
    root: str  # the folder that its image names start from
    notes: list[str]


class _Source(NamedTuple):
    """A run's data or its `--val` data."""

    images: pd.DataFrame  # corrected, and whether each is `moved`, `resplit` or `left_out`
    merged: dict[str, str]
    labels: LabelFile | None  # the user's own table, if the identities came from one
    notes: list[str]

    @property
    def root(self) -> str:
        return self.images["root"].iloc[0]


def corrected_file(run: Run, validation: bool = False) -> CorrectedFile:
    """The labels of the run's data, or of its `--val` data, as CSV."""
    settings = read_settings(run.settings_file) if run.settings_file.exists() else None
    if validation and not (settings and settings.val):
        raise RunError(f"{run.folder} was not given --val data.")
    source = _read_source(run, settings, validation)
    text, rows = _as_csv(source)
    return CorrectedFile(text.encode(_ENCODING), rows, _names_start_from(source, settings), source.notes)


def corrected_settings(run: Run, folder: Path) -> Settings:
    """Writes the corrected labels into `folder`, and returns the run's own settings, changed to train on them."""
    if not run.settings_file.exists():
        raise RunError(f"{run.folder} was recorded by your own program, so it has no settings to start from.")
    in_force, settings = read_settings(run.settings_file), read_settings(run.settings_file, automatic=False)
    sources = [_read_source(run, in_force, validation) for validation in (False, True)[: 1 + bool(settings.val)]]
    if not sources[0].root:
        raise RunError(f"{run.folder} was made without its images, so there is nothing to train on.")
    if not all(source.labels for source in sources):  # both files are read with the same options
        sources = [source._replace(labels=None) for source in sources]
        settings = _reading_our_columns(settings)
    folder.mkdir(parents=True, exist_ok=True)
    files = [folder.absolute() / name for name in ("labels.csv", "validation-labels.csv")]
    for source, file in zip(sources, files, strict=False):
        # `images` can name only one folder.
        prefix = "" if source.root == sources[0].root else Path(source.root).as_posix() + "/"
        with replacing(file) as draft:
            draft.write_bytes(_as_csv(source, prefix)[0].encode(_ENCODING))
    return replace(settings, data=str(files[0]), val=settings.val and str(files[1]), images=sources[0].root)


def _read_source(run: Run, settings: Settings | None, validation: bool) -> _Source:
    given = read_images(run)
    if given.empty:
        raise RunError(f"{run.folder} has not read its images yet.")
    if is_audit := read_status(run).audit:  # all of its images took part, but training would keep to the splits
        given = given.assign(role=given_roles(given))
    verdicts = read_verdicts(run)
    merged = merged_names(given, verdicts)
    images = _changes(given, apply_verdicts(given, verdicts), merged)[given["from_val"] == validation]
    labels, notes = None, _notes(images)
    if settings and not settings.identity_prefix and (file := _data_path(settings, validation)).is_file():
        try:
            labels = read_label_file(
                file, settings, [], check_files=bool(images["root"].iloc[0]), keep_missing=is_audit
            )
        except InputError as error:
            notes.append(f"Only the run's own columns are kept, as its label file cannot be read now: {error}")
    return _Source(images, merged, labels, notes)


def _data_path(settings: Settings, validation: bool) -> Path:
    return Path(settings.val if validation and settings.val else settings.data)


def _changes(given: pd.DataFrame, corrected: pd.DataFrame, merged: dict[str, str]) -> pd.DataFrame:
    """An image that joins an individual on the other side of validation changes its split with it.

    Where the two sides are two files, it can only leave its own.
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


def _names_start_from(source: _Source, settings: Settings | None) -> str:
    if settings and source.labels and source.labels.table["name"].str.startswith("../").any():
        return settings.images or str(source.labels.sheet.path.parent)
    return source.root


def _reading_our_columns(settings: Settings) -> Settings:
    """Patterns and a file of boxes stay as they are, since they apply to new photos too."""
    if Path(settings.data).is_file():
        settings = replace(settings, view=settings.view and "view", encounter=settings.encounter and "encounter")
    if not settings.boxes:
        settings = replace(settings, box_columns=None, box_format=None)
    settings = replace(settings, image_column=None, identity_column=None, identity_prefix=False)
    return replace(settings, split_column=None, query_column=None, gallery_column=None)


def _as_csv(source: _Source, path_prefix: str | None = None) -> tuple[str, int]:
    """The text and its number of rows. Given a prefix, every image is named by that and its path in the run."""
    if source.labels:
        return _in_own_columns(source, source.labels, path_prefix)
    kept = source.images[~source.images["left_out"]]
    filled = [name for name in ("split", "view", "encounter", *BOX_COLUMNS) if (kept[name].dropna() != "").any()]
    table = kept[["path", "identity", *filled]].assign(path=(path_prefix or "") + kept["path"])
    if (flagged := ~kept["scored_as"].isin(["", "distractor"])).any():
        for side in ("query", "gallery"):
            table[f"is_{side}"] = kept["scored_as"].isin([side, "both"]).astype(str).where(flagged, "")
    return to_csv(table), len(table)


def _in_own_columns(source: _Source, labels: LabelFile, path_prefix: str | None) -> tuple[str, int]:
    """The user's table, in which only the cells that a verdict changes are ours."""
    sheet, listed = labels.sheet, labels.table
    changed = _by_row(labels, source.images)
    resplit = changed[changed["resplit"]]
    renamed = listed["identity"].map({old: new for old, new in source.merged.items() if old != new}).dropna()
    if path_prefix is None:  # an image that was found in its split's folder is not in that of its new split
        paths = resplit["path"][resplit["path"] != listed["name"][resplit.index]]
    else:
        paths = path_prefix + listed["path"][listed["found"]]
    new_cells = {
        "image": paths.to_dict(),
        "identity": renamed.to_dict() | changed["identity"][changed["moved"]].to_dict(),
        "split": _split_cells(labels, resplit["split"]),
    }
    rows = sheet.as_written()
    for role, cells in new_cells.items():
        for position in sheet.positions(role):
            for row, cell in cells.items():
                rows[row][position] = guarded(cell)
    for row in changed.index[changed["left_out"]]:
        del rows[row]
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows.values())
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
    return {row: words.get(split, words.get("", split)) for row, split in splits.items()}
