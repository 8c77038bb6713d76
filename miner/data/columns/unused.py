"""Points out columns that are not used but look as if they should be, with the flag that would use each."""

import re
from collections.abc import Iterator

import pandas as pd

from miner.data.boxes.columns import suggested_box_columns
from miner.data.columns.images import holds_file_names
from miner.data.columns.splits import has_split_heading, holds_truths, split_flagged_by, splits_among
from miner.data.options import DataOptions
from miner.data.sheets import Sheet
from miner.data.words import file_stem, plain, some_of

_TAG_HEADINGS = {
    "view": ("view", "viewpoint", "side", "flank", "orientation"),
    "encounter": ("encounter", "encounterid", "video", "burst", "sequence", "camera", "cameraid", "camid"),
}
_CLASS_HEADINGS = ("class", "classid", "label", "animal")
_FOLD = re.compile(r"(k|cv)?fold(id|\d*)")


def unused_column_notes(sheet: Sheet, names: pd.Series, options: DataOptions) -> Iterator[str]:
    """`names` are the file's images, by row."""
    unused = sheet.unused(names.index)
    for cells in unused:
        if advice := _advice(cells, names, sheet, options):
            yield f"The column {cells.name!r} is not used{advice}"
    if not options.boxes and not options.box_columns and (boxes := suggested_box_columns(unused)):
        what = f"The column {boxes[0]!r} is" if len(boxes) == 1 else f"The columns {', '.join(boxes)} are"
        yield f'{what} not used. To crop to such boxes, give --box-columns "{",".join(boxes)}".'


def _advice(cells: pd.Series, names: pd.Series, sheet: Sheet, options: DataOptions) -> str:
    heading, splits = plain(str(cells.name)), splits_among(cells)
    if holds_file_names(cells):
        same_files = cells.head(200).map(file_stem).tolist() == names.head(200).map(file_stem).tolist()
        is_own_name = same_files and not cells.head(200).str.contains(r"[/\\]").any()
        return "" if is_own_name else ", though it names images too. To read those instead, give --image-column."
    if holds_truths(cells) and re.search("query|probe", heading):
        return ". If it marks the queries of a score, name it with --query-column."
    if holds_truths(cells) and "gallery" in heading:
        return ". If it marks the gallery of a score, name it with --gallery-column."
    if splits == {"query", "gallery"} and "split" in sheet.roles:
        return ". If it tells the queries of a score from its gallery, name it with --query-column."
    if not options.split_column:
        if split_flagged_by(cells) or (any(splits) and (has_split_heading(cells) or "train" in splits)):
            in_use = "".join(f" instead of {name!r}" for name in sheet.roles.get("split", ()))
            return f". To take the splits from it{in_use}, name it with --split-column."
        if splits and (has_split_heading(cells) or _FOLD.fullmatch(heading)):
            values = some_of(cells[cells != ""].unique())
            return f", as it names no split: {values}. --split-column takes a column of train, val and test."
    for tag, headings in _TAG_HEADINGS.items():
        if heading in headings and not getattr(options, tag):
            return f". If it gives the {tag}, name it with --{tag}."
    if not options.identity_column and _divides_a_class(cells, sheet):
        return ", though it divides each class further. If it gives the individuals, name it with --identity-column."
    return ""


def _divides_a_class(cells: pd.Series, sheet: Sheet) -> bool:
    """A column named class or label may hold the species."""
    for classes in sheet.columns([name for name in sheet.roles.get("identity", ()) if plain(name) in _CLASS_HEADINGS]):
        classes = classes[cells.index]
        finer = 2 * classes.nunique() <= cells.nunique() < len(cells)
        return finer and bool((classes.groupby(cells).nunique() == 1).all())
    return False
