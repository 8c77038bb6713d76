"""A run's labels with the verdicts applied, as a label file that `train` reads. The user's files are only read."""

from pathlib import Path

import pandas as pd

from miner.data.columns import identity_cells
from miner.data.labels import label_sheet, read_labels
from miner.data.locate import locate_images
from miner.names import BOX_COLUMNS
from miner.runs.history import read_images
from miner.runs.run import Run, RunError
from miner.runs.settings import Settings, read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import apply_verdicts, merged_names, read_verdicts


def corrected_labels(run: Run, *, validation: bool = False) -> tuple[pd.DataFrame, str]:
    """The label file of the run's data, or of its `--val` data, and the folder that its image names start from."""
    given = read_images(run)
    if given.empty:
        raise RunError(f"{run.folder} has not read its images yet.")
    settings = None if read_status(run).own_loop else read_settings(run.settings_file)
    if validation and not (settings and settings.val):
        raise RunError(f"{run.folder} was not given --val data.")
    verdicts = read_verdicts(run)
    corrected, merged = apply_verdicts(given, verdicts), merged_names(given, verdicts)
    rows = given["from_val"] == validation
    given, corrected, root = given[rows], corrected[rows], given["root"][rows].iloc[0]
    source = settings and Path(settings.val if validation and settings.val else settings.data)
    if settings and source and source.is_file() and not settings.identity_prefix:
        return _in_own_columns(source, settings, given, corrected, merged), root
    kept = corrected[corrected["role"] != "excluded"]
    columns = ["path", "identity", "split", "view", "encounter", *BOX_COLUMNS]
    filled = [name for name in columns[2:] if (kept[name].dropna() != "").any()]
    return kept[columns[:2] + filled], root


def _in_own_columns(
    file: Path, settings: Settings, given: pd.DataFrame, corrected: pd.DataFrame, merged: dict[str, str]
) -> pd.DataFrame:
    sheet = label_sheet(file, settings)
    listed = read_labels(sheet, settings, True, [])
    root, paths = locate_images(listed, file, Path(settings.images) if settings.images else None, [])
    key = ["path", *(BOX_COLUMNS if "x0" in listed else [])]  # a photo of two animals has a row for each box
    expected = given["identity"].map(lambda name: merged.get(name, name))
    changes = corrected[(corrected["identity"] != expected) | (corrected["role"] == "excluded")]
    changed = listed.assign(path=paths, row=listed.index)[[*key, "row"]].merge(changes, on=key).set_index("row")
    if len(changed.drop_duplicates(key)) < len(changes):
        raise RunError(f"{file} no longer lists every image that has a verdict, among those in {root}.")
    column = identity_cells(sheet, settings.identity_column)
    assert column is not None
    cells = sheet.cells.copy()
    # A merge renames the rows of skipped images too.
    for renamed in (listed["identity"].map(merged).dropna().astype(str), changed["identity"]):
        cells.loc[renamed.index, sheet.header.index(column.name)] = renamed
    return cells.drop(index=changed.index[changed["role"] == "excluded"]).set_axis(sheet.header, axis=1)
