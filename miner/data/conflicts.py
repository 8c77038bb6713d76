"""Settles images that are listed more than once, and points out identities that look like mistakes."""

import pandas as pd

from miner.data.words import NO_VALUE, count_of, fold, identity_named, some_of
from miner.names import BOX_COLUMNS

_SIDES = ("query", "gallery")
_PLACEHOLDERS = (*NO_VALUE, "?", "unidentified", "unk", "-1", "#ref!", "#div/0!", "#value!", "#name?")


def settle_repeats(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """One row for each crop. A photo of two animals, each with its own box, keeps both rows."""
    if table.path.is_unique:
        return table
    crop = table.groupby(["path", *BOX_COLUMNS], dropna=False, sort=False).ngroup()
    disputed = table.identity.groupby(crop).transform("nunique") > 1
    leaking = table.split.groupby(crop).transform("nunique") > 1
    if disputed.any():
        claims = table[disputed].groupby("path").identity.unique()
        examples = (f"{path} ({' and '.join(name or 'unknown' for name in names)})" for path, names in claims.items())
        notes.append(
            f"Listed under two identities, so treated as unknown: {count_of(len(claims), 'image')}: "
            f"{some_of(examples, 10)}."
        )
    _note(notes, "Listed in two splits, so kept out of training", table.path[leaking])
    _note(notes, "Listed more than once, and used once", table.path[crop.duplicated() & ~disputed & ~leaking])
    scored_first = table.split.isin(["train", ""]).sort_values(kind="stable").index
    kept = crop[scored_first].drop_duplicates().index.sort_values()
    is_query, in_gallery = (table.scored_as.isin([side, "both"]).groupby(crop).transform("any") for side in _SIDES)
    scored_as = table.scored_as.mask(is_query, "query").mask(in_gallery, "gallery").mask(is_query & in_gallery, "both")
    table = table.assign(identity=table.identity.mask(disputed, ""), scored_as=scored_as).loc[kept]
    _note(notes, "Listed with several boxes, each used as an image of its own", table.path[table.path.duplicated()])
    return table


def note_doubtful_identities(identities: pd.Series, notes: list[str]) -> None:
    """Identities are text and are never changed; these are the ones that a person may not have meant so."""
    names = pd.Series(identities[identities != ""].unique(), dtype=str)
    folded = names.map(fold).astype(str)
    if len(placeholders := names[folded.isin(_PLACEHOLDERS) | (names.map(identity_named) == "")]):
        notes.append(f"Taken as the name of one individual: {some_of(placeholders)}. Leave unknown ones blank.")
    if len(rounded := names[names.str.fullmatch(r"\d([.,]\d+)?E\+\d+")]):
        notes.append(f"A spreadsheet seems to have rounded, and may have merged, identities: {some_of(rounded)}.")
    loose = folded.str.replace(r"^0+|\.0$|\s", "", regex=True)
    alike = names[loose.duplicated(keep=False)]
    if len(alike):
        groups = some_of(" and ".join(group) for _, group in alike.groupby(loose))
        notes.append(f"Kept as different identities, though spelled almost alike: {groups}.")


def _note(notes: list[str], what: str, paths: pd.Series) -> None:
    if len(paths):
        notes.append(f"{what}: {count_of(paths.nunique(), 'image')} ({some_of(paths.unique())}).")
