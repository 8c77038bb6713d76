"""Reading data as a run read its own: with the run's boxes, margin, views and encounters, wherever they apply."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from miner.data.boxes import boxes_for
from miner.data.catalog import COLUMNS, Catalog, existing_path, load_catalog
from miner.data.labels import column_names
from miner.data.options import DEMO, DataOptions
from miner.data.words import count_of, fold, plain, some_of
from miner.errors import InputError
from miner.inference.run_images import catalog_files, copies_in_run, digests_of, files_of
from miner.names import BOX_COLUMNS
from miner.progress import Progress
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import Settings, read_settings

_COLUMN_OPTIONS = ("image_column", "identity_column", "split_column", "box_columns", "query_column", "gallery_column")
_DESCRIBES = {"boxes": "boxes", "box_columns": "boxes", "box_format": "boxes", "view": "view"}
_TAGS = ("view", "encounter")
_FROM_COPIES = "the run's own copies of these images"
_WITHOUT = {
    "boxes": "The run trained on cropped images, but has no box for {data}. Unless they are cropped already, expect "
    "poor matches: give their boxes with --boxes.",
    "view": "The run keeps views apart, but the view of {data} is not known, so every view is compared with every "
    "other. Give it with --view.",
    "encounter": "The run keeps encounters apart, but the encounter of {data} is not known, so frames of one "
    "encounter count as matches, which flatters the scores. Give it with --encounter.",
}


@dataclass(frozen=True)
class Prepared:
    catalog: Catalog
    options: DataOptions  # that it was read with
    # Which of boxes, box_margin, view and encounter came from the run, each with its source in words.
    carried_over: dict[str, str] = field(default_factory=dict)
    # What held for the run's images and does not for these, each with a warning.
    not_applied: dict[str, str] = field(default_factory=dict)

    def summary(self) -> dict[str, str]:
        """What was used, in words."""
        table, margin = self.catalog.table, f"margin {self.catalog.box_margin:g}"
        cropped, views = int(table["x0"].notna().sum()), sorted(set(table["view"]) - {""})
        encounters = table["encounter"][table["encounter"] != ""].nunique()
        if self.catalog.camera_rule:
            encounter_words = f"{count_of(encounters, 'camera')}, by Market-1501's rule: no match from the same camera"
        else:
            encounter_words = self._with_source(f"{encounters:,}", "encounter") if encounters else "none"
        boxes = self._with_source(f"{cropped:,} of {count_of(len(table), 'image')}", "boxes")
        return {
            "boxes": f"{boxes}; {self._with_source(margin, 'box_margin')}" if cropped else "none",
            "views": self._with_source(some_of(views, 4), "view") if views else "none",
            "encounters": encounter_words,
        }

    def sentences(self, subject: str = "") -> list[str]:
        used = {name: words for name, words in self.summary().items() if words != "none"}
        return [f"{subject} {name}".strip().capitalize() + f": {words}." for name, words in used.items()]

    def to_json(self) -> dict[str, Any]:
        return {
            "preparation": self.summary(),
            "carried_over": list(self.carried_over),
            "not_applied": list(self.not_applied),
        }

    def _with_source(self, words: str, name: str) -> str:
        return f"{words}, from {self.carried_over[name]}" if name in self.carried_over else words


def read_as_trained(
    run: Run,
    source: str,
    typed: Mapping[str, Any],
    progress: Progress,
    *,
    labelled: bool,
    needs: Sequence[str] = ("boxes", *_TAGS),
    shared: bool = False,
) -> Prepared:
    """`typed` data options win over the run's, and an empty one turns the run's off.

    If they are `shared` with other data, those that do not fit this data are passed over. Only what the caller `needs`
    is warned of.
    """
    trained, images = read_settings(run.settings_file), read_images(run)
    inherited = _inherited(trained, source, typed)
    optional = _possible(inherited | (dict(typed) if shared else {}), source, images)
    catalog, options = _load({} if shared else typed, optional, source, labelled, progress)

    carried = {"box_margin": "the run"} if "box_margin" not in typed else {}
    for name in ("boxes", *_TAGS):
        if name in inherited and (value := getattr(options, name)):
            carried[name] = f"the run's {Path(value).name}" if name == "boxes" else f"the run's --{name} {value!r}"
    turned_off = {name for name, value in typed.items() if not value}
    wanted = [name for name in needs if name not in turned_off]
    unfilled = ["boxes"] if typed.get("box_columns") == "none" else []
    return _completed(Prepared(catalog, options, carried), wanted, images, trained, labelled, unfilled)


def read_one_as_trained(run: Run, file: Path) -> Prepared:
    """A single image, with its box if the run has one for it."""
    trained = read_settings(run.settings_file)
    table = pd.DataFrame([dict.fromkeys(COLUMNS, "") | dict.fromkeys(BOX_COLUMNS, float("nan")) | {"path": file.name}])
    catalog = Catalog(file.absolute().parent, table, box_margin=trained.box_margin)
    return _completed(Prepared(catalog, DataOptions()), ["boxes"], read_images(run), trained, labelled=False)


def read_queries_and_gallery(
    run: Run, queries: str, gallery: str | None, typed: Mapping[str, Any], progress: Progress
) -> tuple[Prepared, Prepared | None]:
    """Each typed option goes to whichever of the two it fits. It must fit one."""
    read = partial(read_as_trained, run, progress=progress, needs=("boxes", "view"))
    if gallery is None:
        return read(queries, typed, labelled=False), None
    photos, for_gallery = read(queries, typed, labelled=False, shared=True), dict(typed)
    # Boxes and views that fit the photos go by file name, so they must not replace those that the gallery has.
    by_name = [name for name in ("boxes", "view") if typed.get(name) and _has(photos.catalog.table, name).any()]
    if by_name:
        rest = {name: value for name, value in typed.items() if _DESCRIBES.get(name) not in by_name}
        alone = read(gallery, rest, labelled=True, shared=True)
        own = {name for name in by_name if _has(alone.catalog.table, name).any() and name not in alone.not_applied}
        for_gallery = {name: value for name, value in typed.items() if _DESCRIBES.get(name) not in own}
    known = read(gallery, for_gallery, labelled=True, shared=True)
    for name, value in for_gallery.items():
        if value and not any(getattr(each.options, name) == value for each in (photos, known)):
            read(gallery, vars(known.options) | {name: value}, labelled=True)  # raises, and says why it does not fit
    if "boxes" in for_gallery and (namesakes := _cropped_alike(photos.catalog, known.catalog)):
        known.not_applied["shared_boxes"] = (
            f"A row of {typed['boxes']} crops both a photo and another picture in the gallery, as they share a name: "
            f"{some_of(namesakes)}. Give their folders too in that file."
        )
    return photos, known


def _cropped_alike(first: Catalog, second: Catalog) -> list[str]:
    """The file names that two different pictures have, with the same box."""
    tables = (
        catalog.table.assign(root=str(catalog.root), name=catalog.table["path"].map(posixpath.basename))
        for catalog in (first, second)
    )
    one, other = (table.assign(file=files_of(table)).dropna(subset="x0") for table in tables)
    pairs = one.merge(other, on=["name", *BOX_COLUMNS])[["name", "file_x", "file_y"]].head(100)
    return sorted({name for name, *files in pairs.itertuples(index=False) if len(set(digests_of(files))) > 1})


def _inherited(trained: Settings, source: str, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The run's data options that may hold for `source`. Some describe only the files that it was trained on."""
    left_out = set(typed)
    if not (is_own := _same_place(source, trained.data) or _same_place(source, trained.val)):
        left_out |= {"images", "boxes", "identity_prefix"}
    box_file = typed.get("boxes", trained.boxes if is_own else None)
    if (box_file or trained.boxes) and not _same_place(box_file, trained.boxes):
        left_out |= {"box_columns", "box_format"}
    given = {option.name: getattr(trained, option.name) for option in fields(DataOptions)}
    return {name: value for name, value in given.items() if value not in (None, "") and name not in left_out}


def _same_place(typed: str | None, recorded: str | None) -> bool:
    if not typed or not recorded or DEMO in (typed, recorded):
        return typed == recorded
    return existing_path(typed).resolve() == Path(recorded).resolve()


def _possible(options: dict[str, Any], source: str, images: pd.DataFrame) -> dict[str, Any]:
    """Without the options that name a column which `source` does not have."""
    is_file = source != DEMO and existing_path(source).is_file()
    columns = {name: options[name] for name in _COLUMN_OPTIONS if options.get(name)}
    for tag in _TAGS:
        # A plain word is a column's name, unless it was the tag itself. As a pattern it would match by accident.
        if (rule := options.get(tag)) and not re.search(r"[|(\[\\.*+?]", rule) and fold(rule) not in set(images[tag]):
            columns[tag] = rule
    header = set(map(plain, column_names(existing_path(source)))) if columns and is_file else set()
    lacking = {
        name
        for name, value in columns.items()
        if not (is_file and value == "none")
        and not header.issuperset(map(plain, value.split(",") if name == "box_columns" else [value]))
    }
    if options.get("boxes") and options.get("box_columns"):  # they are the box file's
        lacking.discard("box_columns")
    if not is_file:
        lacking.add("images")
    return {name: value for name, value in options.items() if name not in lacking}


def _load(
    required: Mapping[str, Any], optional: dict[str, Any], source: str, labelled: bool, progress: Progress
) -> tuple[Catalog, DataOptions]:
    """With as many of the optional options as the data can be read with."""

    def load(options: Mapping[str, Any]) -> tuple[Catalog, DataOptions]:
        chosen = DataOptions(**options)
        return load_catalog(source, chosen, labelled=labelled, progress=progress), chosen

    doubtful = {name: optional[name] for name in ("images", "boxes", "box_format", *_TAGS) if optional.get(name)}
    options = {name: value for name, value in optional.items() if name not in doubtful} | dict(required)
    if doubtful:
        with suppress(InputError):
            return load(options | doubtful)
    for name, value in doubtful.items():
        with suppress(InputError):
            load(options | {name: value})
            options[name] = value
    return load(options)


def _has(table: pd.DataFrame, name: str) -> pd.Series:
    return table["x0"].notna() if name == "boxes" else table[name] != ""


def _completed(
    data: Prepared,
    wanted: list[str],
    images: pd.DataFrame,
    trained: Settings,
    labelled: bool,
    unfilled: Sequence[str] = (),
) -> Prepared:
    """Adds what the data lacks and the run knows, unless it is to stay `unfilled`, and warns of the rest."""
    catalog, carried, not_applied = data.catalog, dict(data.carried_over), {}
    wanted = [name for name in wanted if _has(images, name).any()]
    if absent := [name for name in wanted if name not in unfilled and not _has(catalog.table, name).any()]:
        catalog = _filled(catalog, absent, images, trained, labelled, carried)
    for name in wanted:
        # Where some of the run's own images lacked it too, these are used as those were.
        lacking = catalog.table["path"][~_has(catalog.table, name)]
        if len(lacking) and (_has(images, name).all() or len(lacking) == len(catalog.table)):
            which = f"{count_of(len(lacking), 'image')} in {catalog.root} ({some_of(lacking)})"
            not_applied[name] = _WITHOUT[name].format(data=which)
    # Advice on a flag is for whoever reads the data alone. New photos may well be all of one view or encounter.
    settled = [f"--{tag}" for tag in _TAGS if tag in carried or (not labelled and _has(catalog.table, tag).any())]
    catalog = replace(catalog, notes=[note for note in catalog.notes if not any(flag in note for flag in settled)])
    if _has(catalog.table, "boxes").any():
        if not _has(images, "boxes").any():
            not_applied["whole_images"] = f"The run trained on whole images, but those in {catalog.root} are cropped."
        elif catalog.box_margin != trained.box_margin:
            margins = f"{trained.box_margin:g}, not the {catalog.box_margin:g} given"
            not_applied["box_margin"] = f"The run's own images have a box margin of {margins}."
    return Prepared(catalog, data.options, carried, not_applied)


def _filled(
    catalog: Catalog,
    absent: list[str],
    images: pd.DataFrame,
    trained: Settings,
    labelled: bool,
    sources: dict[str, str],
) -> Catalog:
    """The catalog with what the run knows of its images. Where each thing came from is added to `sources`."""
    table, files = catalog.table.copy(), catalog_files(catalog)[: len(catalog.table)]
    copies = copies_in_run(images, files)
    for name in absent:
        columns = BOX_COLUMNS if name == "boxes" else [name]
        # A photo of two animals has two boxes, and neither is the right one.
        known = copies.drop_duplicates(["file", *columns]).drop_duplicates("file", keep=False).set_index("file")
        known = known[_has(known, name)]
        # A score would lose the matches between an image with a view and one without.
        if len(known) and (name == "boxes" or not labelled or copies["file"].nunique() == len(table)):
            table.loc[known.index, columns] = known[columns]
            sources[name] = _FROM_COPIES
    notes = list(catalog.notes)
    if "boxes" in absent and trained.boxes and table["x0"].isna().any():
        try:
            boxes = _listed_boxes(catalog, images, trained)
        except InputError as error:
            notes.append(f"The run's box file was not used. {error}")
        else:
            if (new := table["x0"].isna() & boxes["x0"].notna()).any():
                table.loc[new, BOX_COLUMNS] = boxes.loc[new, BOX_COLUMNS]
                sources["boxes"] = f"the run's {Path(trained.boxes).name}"
    return replace(catalog, table=table, notes=notes)


def _listed_boxes(catalog: Catalog, images: pd.DataFrame, trained: Settings) -> pd.DataFrame:
    """The boxes that the run's box file has for other photos than the run's, such as a competition's test images."""

    def look_up(root: Path, paths: pd.Series) -> pd.DataFrame:
        assert trained.boxes
        file = existing_path(trained.boxes)
        # A whole path tells test/1.jpg from train/1.jpg, but does not fit photos that were moved to another folder.
        whole = boxes_for(root.as_posix() + "/" + paths, file, trained, []).corners
        return whole if whole["row"].notna().any() else boxes_for(paths, file, trained, [], root).corners

    boxes = look_up(catalog.root, catalog.table["path"])
    if boxes["row"].notna().any():
        # A row that is about one of the run's images says nothing about another photo of the same name.
        for root, rows in images.groupby("root"):
            boxes[boxes["row"].isin(look_up(Path(root), rows["path"])["row"])] = float("nan")
    return boxes
