"""One table for every layout of data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from miner.data.boxes import boxes_for
from miner.data.conflicts import note_doubtful_identities, settle_repeats
from miner.data.demo.dataset import demo_label_file
from miner.data.folders import read_folder
from miner.data.images import Box
from miner.data.labels import read_label_file
from miner.data.locate import existing_path
from miner.data.market import apply_market_names
from miner.data.naming import naming_notes
from miner.data.options import BOX_FORMATS, DEFAULT_OPTIONS, DEMO, DataOptions
from miner.data.sheets import ColumnRoles
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.names import BOX_COLUMNS
from miner.progress import Progress, silent

COLUMNS = ["path", "identity", "split", "view", "encounter", *BOX_COLUMNS, "scored_as"]


@dataclass(frozen=True, eq=False)
class Catalog:
    """The images of a data set, in order of path.

    In `table`, `path` is posix and relative to `root`. `identity` is "" for an unknown individual; `split`, `view`
    and `encounter` are "" where not given. The box `x0`, `y0`, `x1`, `y1` is in pixels, and NaN for none.
    `scored_as` is "query", "gallery", "both" or "neither" where a label file has such flags, "distractor" for an
    image of nobody that counts against a query, and else "".
    """

    root: Path
    table: pd.DataFrame
    synthetic: bool = False
    box_margin: float = 0.0
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # path: why it is not in the table
    camera_rule: bool = False  # `encounter` holds the camera, from file names like Market-1501's
    box_format: str = ""  # where only the images could tell corners from sizes; give it when reading those boxes again
    columns: list[ColumnRoles] = field(default_factory=list)  # of the label file and the file of boxes
    listed: int = 0  # images in the label file, repeats included; 0 for a folder
    has_files: bool = True  # whether any image was found on the disk

    def crops(self) -> list[tuple[str, Box | None]]:
        """Each row's file and box."""
        prefix = str(self.root).rstrip(os.sep) + os.sep
        boxes = self.table[BOX_COLUMNS].itertuples(index=False, name=None)
        rows = zip(self.table.path.tolist(), boxes, self.table.x0.notna().tolist(), strict=True)
        return [(prefix + path, box if has_box else None) for path, box, has_box in rows]

    def all_notes(self) -> list[str]:
        """The notes, and one on the images that were skipped."""
        if not self.skipped:
            return list(self.notes)
        examples = some_of(f"{path} ({reason})" for path, reason in self.skipped.items())
        skipped = f"Skipped {count_of(len(self.skipped), 'image')}: {examples}. `pair-miner inspect` lists them all."
        return [*self.notes, skipped]

    def without(self, unreadable: Mapping[int, str]) -> Catalog:
        """The catalog with these rows moved to `skipped`, each for the reason given."""
        reasons = {self.table.path[row]: reason for row, reason in sorted(unreadable.items())}
        table = self.table.drop(index=list(unreadable)).reset_index(drop=True)
        return replace(self, table=table, skipped=self.skipped | reasons)


def load_catalog(
    source: str,
    options: DataOptions = DEFAULT_OPTIONS,
    *,
    labelled: bool = True,
    check_files: bool = True,
    keep_missing: bool = False,
    progress: Progress = silent,
) -> Catalog:
    """Reads "demo", a folder or a label file. Bad input is an InputError that names the cause and the file.

    Without `labelled`, data that gives no identities is accepted too. Without `check_files`, a label file's images
    are not looked for. With `keep_missing`, those that are not found stay in the table, which also gets each image's
    `position` among the file's images. Broken images come to light only when they are decoded.
    """
    if not 0 <= options.box_margin <= 1:
        raise InputError(f"--box-margin is a share of the box, from 0 to 1, not {options.box_margin}.")
    if options.box_format not in (None, *BOX_FORMATS):
        raise InputError(f"--box-format must be one of {', '.join(BOX_FORMATS)}, not {options.box_format!r}.")
    path = demo_label_file(progress) if source == DEMO else existing_path(source)
    if path.is_dir():
        catalog = _from_folder(path, options, labelled, progress)
    else:
        catalog = _from_label_file(path, options, labelled, check_files, keep_missing)
    if options.boxes:
        catalog = _with_boxes(catalog, existing_path(options.boxes), options, labelled)
    table, notes = catalog.table, catalog.notes
    if (options.boxes or table.x0.notna().any()) and (whole := int(table.x0.isna().sum())):
        notes.append(f"Used whole, as there is no box: {count_of(whole, 'image')}.")
    table = settle_repeats(table, notes).sort_values(["path", *BOX_COLUMNS], ignore_index=True)
    camera_rule = apply_market_names(table, not options.encounter, notes)
    note_doubtful_identities(table.identity, notes)
    if labelled:
        notes.extend(naming_notes(table, options, from_folders=path.is_dir()))
    return replace(
        catalog, table=table, synthetic=source == DEMO, box_margin=options.box_margin, camera_rule=camera_rule
    )


def _from_folder(folder: Path, options: DataOptions, labelled: bool, progress: Progress) -> Catalog:
    if options.images or options.image_column or options.identity_column:
        raise InputError(f"{folder} is a folder; --images, --image-column and --identity-column are for label files.")
    notes: list[str] = []
    skipped: dict[str, str] = {}
    for name in ("split_column", "query_column", "gallery_column", *["box_columns"] * (not options.boxes)):
        if getattr(options, name):
            notes.append(f"--{name.replace('_', '-')} does not apply to {folder.name}, which is a folder.")
    table = read_folder(folder, options, labelled, notes, skipped, progress)
    return Catalog(folder, table.reindex(columns=COLUMNS), notes=notes, skipped=skipped)


def _from_label_file(
    file: Path, options: DataOptions, labelled: bool, check_files: bool, keep_missing: bool
) -> Catalog:
    notes: list[str] = []
    labels = read_label_file(
        file, options, notes, labelled=labelled, check_files=check_files, keep_missing=keep_missing
    )
    table, found = labels.table.reindex(columns=COLUMNS), labels.table.found
    missing = table.path[~found & check_files]
    if keep_missing:
        if len(missing):
            notes.append(
                f"Not found, so shown by name only: {count_of(len(missing), 'image')} ({some_of(missing)}). "
                "If they are elsewhere, give their folder with --images."
            )
        table, missing = table.assign(position=range(len(table))), missing[:0]
    return Catalog(
        labels.root,
        table.drop(index=missing.index),
        notes=notes,
        skipped=dict.fromkeys(missing, "the file is missing"),
        listed=len(table),
        has_files=bool(found.any()),
        box_format=labels.box_format,
        columns=[labels.sheet.column_roles()],
    )


def _with_boxes(catalog: Catalog, file: Path, options: DataOptions, labelled: bool) -> Catalog:
    paths = catalog.table.path
    boxes = boxes_for(paths, file, options, catalog.notes, catalog.root if catalog.has_files else None)
    if labelled and boxes.corners.x0.isna().all():
        raise InputError(f"{options.boxes} has a box for none of the images, such as {paths.iloc[0]}.")
    table = catalog.table.assign(**boxes.corners[BOX_COLUMNS])
    return replace(catalog, table=table, box_format=boxes.box_format, columns=[*catalog.columns, boxes.columns])
