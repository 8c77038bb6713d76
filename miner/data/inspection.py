"""What a data set holds, and how a run would use it, before any training."""

from contextlib import closing
from dataclasses import asdict, dataclass
from typing import Any

import pandas as pd

from miner.data.catalog import Catalog
from miner.data.images import check_image
from miner.data.leaks import copies_of
from miner.data.sheets import ColumnRoles
from miner.data.splits import ROLES, given_roles, has_match, plan_split
from miner.data.words import SPLITS, count_of, some_of
from miner.errors import InputError
from miner.processes import map_in_parallel
from miner.progress import Progress, silent

_FEW_IDENTITIES = 10
_SKIPPED_SHOWN = 20


@dataclass(frozen=True)
class Part:
    """A split as it was given, or a role in the planned run."""

    images: int
    identities: int
    shared_with_train: int  # identities; a score on these is one of known individuals


@dataclass(frozen=True)
class Inspection:
    root: str
    synthetic: bool
    images: int  # not counting those skipped
    identities: int  # known ones
    unknown: int
    singletons: int
    trainable: int  # images, of any split, that have a match
    trainable_identities: int
    largest_identities: dict[str, int]
    unreadable: int
    images_read: bool
    skipped: dict[str, str]
    splits: dict[str, Part]
    known_individuals: bool
    planned: dict[str, Part]  # empty if the data cannot be trained on
    views: dict[str, int]
    encounters: int
    boxes: int
    camera_rule: bool
    scored_as: dict[str, int]
    columns: list[ColumnRoles]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def to_text(self) -> str:
        unread = "" if self.images_read else " (images were not opened)"
        facts = {
            "Data": "synthetic whale flukes, drawn by code" if self.synthetic else self.root,
            "Images": f"{self.images:,}",
            "Identities": f"{self.identities:,}",
            "Unknown": count_of(self.unknown, "image"),
            "Singletons": f"{self.singletons:,}",
            "Trainable": f"{count_of(self.trainable, 'image')} of {count_of(self.trainable_identities, 'identity')}",
            "Most images": _counts_text(self.largest_identities),
            "Unreadable": f"{self.unreadable:,}{unread}",
            "Views": _counts_text(self.views),
            "Encounters": f"{self.encounters:,}" if self.encounters else "",
            "Boxes": f"{self.boxes:,}" if self.boxes else "",
            "Scored as": _counts_text(self.scored_as),
        }
        skipped = [f"{path}: {reason}" for path, reason in self.skipped.items()]
        if len(skipped) > _SKIPPED_SHOWN:
            skipped[_SKIPPED_SHOWN:] = [f"and {len(skipped) - _SKIPPED_SHOWN:,} more, which --json lists"]
        sections = {
            **{_columns_title(file): _columns_text(file) for file in self.columns},
            "Given splits": _parts_text(self.splits),
            "A run would use": _parts_text(self.planned),
            "Skipped": skipped,
            "Notes": self.notes,
        }
        lines = [f"{name:<13}{value}" for name, value in facts.items() if value]
        for title, entries in sections.items():
            lines += ["", title, *(f"  {entry}" for entry in entries)] if entries else []
        return "\n".join(lines)


def inspect_catalog(
    catalog: Catalog, *, read_images: bool, val_fraction: float, seed: int, progress: Progress = silent
) -> Inspection:
    """With `read_images`, every image is decoded to find the broken ones. Untrainable data only gets a note."""
    digests: list[str] = []
    if read_images:
        with closing(map_in_parallel(check_image, catalog.crops(), "Reading images", progress)) as results:
            checked = list(results)
        catalog = catalog.without({row: reason for row, (_, reason) in enumerate(checked) if reason})
        digests = [digest for digest, _ in checked if digest]
    table = catalog.table
    sizes = table.identity[table.identity != ""].value_counts()
    matched = has_match(table)
    splits = _parts(table, table.split, SPLITS, given_roles(table))
    try:
        roles = plan_split(table, val_fraction, seed)
    except InputError as error:
        planned, advice = {}, [f"This data cannot be trained on. {error}"]
    else:
        roles, leaks = _without_leaks(table.assign(digest=digests or ""), roles)
        planned = _parts(table, roles, ROLES, roles)
        advice = leaks + _advice(table[roles == "train"], planned, val_fraction)
    return Inspection(
        root=str(catalog.root),
        synthetic=catalog.synthetic,
        images=len(table),
        identities=len(sizes),
        unknown=int((table.identity == "").sum()),
        singletons=int((sizes == 1).sum()),
        trainable=int(matched.sum()),
        trainable_identities=table.identity[matched].nunique(),
        largest_identities=sizes.head(3).to_dict(),
        unreadable=len(catalog.skipped),
        images_read=read_images,
        skipped=catalog.skipped,
        splits=splits,
        known_individuals=any(part.shared_with_train for part in splits.values()),
        planned=planned,
        views=table["view"][table["view"] != ""].value_counts().to_dict(),
        encounters=table.encounter[table.encounter != ""].nunique(),
        boxes=int(table.x0.notna().sum()),
        camera_rule=catalog.camera_rule,
        scored_as=table.scored_as[table.scored_as != ""].value_counts().to_dict(),
        columns=catalog.columns,
        notes=catalog.notes + advice,
    )


def _without_leaks(table: pd.DataFrame, roles: pd.Series) -> tuple[pd.Series, list[str]]:
    """As in a run, a copy of a training image does not validate."""
    copies = copies_of(table, table[(roles == "train") & (table.identity != "")])
    found = {
        "Copies of training images, which a run leaves out of validation": table.path[copies & (roles == "val")],
        "Copies of training images in the test split, which flatter its score": table.path[copies & (roles == "test")],
    }
    notes = [f"{what}: {len(paths):,} ({some_of(paths)})." for what, paths in found.items() if len(paths)]
    return roles.mask(copies & (roles == "val"), "unused"), notes


def _parts(table: pd.DataFrame, part_of: pd.Series, names: tuple[str, ...], roles: pd.Series) -> dict[str, Part]:
    trained = set(table.identity[roles == "train"].unique())
    parts = {}
    for name in names:
        if len(identities := table.identity[part_of == name]):
            known = set(identities.unique()) - {""}
            parts[name] = Part(len(identities), len(known), 0 if name == "train" else len(known & trained))
    return parts


def _advice(train: pd.DataFrame, planned: dict[str, Part], val_fraction: float) -> list[str]:
    advice = []
    if "val" not in planned and val_fraction > 0:
        advice.append("Too few identities can be scored to hold any out, so a run has no validation score.")
    if "val" in planned and planned["val"].identities < _FEW_IDENTITIES:
        advice.append(f"Validation rests on {count_of(planned['val'].identities, 'identity')}, so its score is rough.")
    sizes = train.identity[has_match(train)].value_counts()
    if sizes.sum() < len(train):
        trained = f"{count_of(sizes.sum(), 'image')} of {count_of(len(sizes), 'identity')}"
        advice.append(f"Only an image with a match is trained on, which leaves {trained}.")
    if 2 * sizes.iloc[0] > sizes.sum():
        advice.append(f"{sizes.index[0]} has over half of the training images, so some of them sit out each epoch.")
    return advice


def _counts_text(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in list(counts.items())[:10])


def _columns_title(file: ColumnRoles) -> str:
    return f"Columns of {file.file}" + ("" if file.encoding in ("", "utf-8") else f", read as {file.encoding} text")


def _columns_text(file: ColumnRoles) -> list[str]:
    roles = file.roles | {"unused": file.unused}
    width = max(map(len, roles)) + 2
    return [f"{role:<{width}}{', '.join(names)}" for role, names in roles.items() if names]


def _parts_text(parts: dict[str, Part]) -> list[str]:
    return [
        f"{name:<9}{count_of(part.images, 'image')} of {count_of(part.identities, 'identity')}"
        + (f", {part.shared_with_train:,} also in train: known individuals" if part.shared_with_train else "")
        for name, part in parts.items()
    ]
