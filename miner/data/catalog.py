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
from miner.data.labels import label_sheet, read_labels
from miner.data.locate import locate_images
from miner.data.market import apply_market_names
from miner.data.options import DEFAULT_OPTIONS, DEMO, DataOptions
from miner.data.words import count_of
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

    def crops(self) -> list[tuple[str, Box | None]]:
        """Each row's file and box."""
        prefix = str(self.root).rstrip(os.sep) + os.sep
        boxes = self.table[BOX_COLUMNS].itertuples(index=False, name=None)
        rows = zip(self.table.path.tolist(), boxes, self.table.x0.notna().tolist(), strict=True)
        return [(prefix + path, box if has_box else None) for path, box, has_box in rows]

    def without(self, unreadable: Mapping[int, str]) -> "Catalog":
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
    progress: Progress = silent,
) -> Catalog:
    """Reads "demo", a folder or a label file. Bad input is an InputError that names the cause and the file.

    Without `labelled`, data that gives no identities is accepted too. Without `check_files`, a label file's images
    are not looked for. No image is opened either way: broken ones come to light when they are decoded.
    """
    if not 0 <= options.box_margin <= 1:
        raise InputError(f"--box-margin is a share of the box, from 0 to 1, not {options.box_margin}.")
    path = demo_label_file(progress) if source == DEMO else _existing(source)
    notes: list[str] = []
    skipped: dict[str, str] = {}
    if path.is_dir():
        if options.images or options.image_column or options.identity_column:
            raise InputError(f"{path} is a folder; --images, --image-column and --identity-column are for label files.")
        root, table = path, read_folder(path, options, labelled, notes, skipped, progress)
    else:
        images = _existing(options.images) if options.images else None
        root, table = images or path.parent, read_labels(label_sheet(path, options), options, labelled, notes)
        if check_files:
            root, found = locate_images(table, path, images, notes)
            skipped = dict.fromkeys(table.path[found == ""], "the file is missing")
            table = table.assign(path=found)[found != ""]
    table = table.reindex(columns=COLUMNS)
    if options.boxes:
        table[BOX_COLUMNS] = boxes_for(table.path, _existing(options.boxes), options.image_column, notes)
        if labelled and table.x0.isna().all():
            raise InputError(f"{options.boxes} has a box for none of the images, such as {table.path.iloc[0]}.")
    if (options.boxes or table.x0.notna().any()) and (whole := int(table.x0.isna().sum())):
        notes.append(f"Used whole, for want of a box: {count_of(whole, 'image')}.")
    table = settle_repeats(table, notes).sort_values(["path", *BOX_COLUMNS], ignore_index=True)
    camera_rule = apply_market_names(table, not options.encounter, notes)
    note_doubtful_identities(table.identity, notes)
    return Catalog(root, table, source == DEMO, options.box_margin, notes, skipped, camera_rule)


def _existing(typed: str) -> Path:
    """A path as typed, or pasted in quotes. A link is not resolved, as the images sit beside the link."""
    for spelling in (typed, typed.strip().strip("\"'")):
        path = os.path.abspath(os.path.expanduser(spelling))  # noqa: PTH100, PTH111
        if spelling and os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
            return Path(path)
    raise InputError(f"There is no file or folder {typed!r}.")
