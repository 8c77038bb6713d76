"""Gives each image its view or encounter, from a column or from a pattern in its name."""

import re
from collections.abc import Callable

import pandas as pd

from miner.data.options import DataOptions
from miner.data.sheets import Sheet
from miner.data.words import count_of, fold, some_of
from miner.errors import InputError


def add_tags(table: pd.DataFrame, sheet: Sheet | None, options: DataOptions, notes: list[str]) -> None:
    """Sets the `view` and `encounter` columns. With a sheet, the table is indexed by its row numbers."""
    for tag, rule in (("view", options.view), ("encounter", options.encounter)):
        if not rule:
            table[tag] = ""
            continue
        column = sheet.column(rule) if sheet and "|" not in rule else None
        if sheet and column is not None:
            sheet.use(tag, column)
        table[tag] = _from_pattern(table.path, rule, tag, sheet) if column is None else column
        if len(untagged := table.path[table[tag] == ""]):
            notes.append(f"No {tag} for {count_of(len(untagged), 'image')}: {some_of(untagged)}.")
        elif table[tag].nunique() == 1:
            notes.append(f"Every image has the same {tag}, {table[tag].iloc[0]!r}. Check --{tag}.")
    table["view"] = table["view"].map(fold)  # Left and left are one side


def _from_pattern(paths: pd.Series, rule: str, tag: str, sheet: Sheet | None) -> list[str]:
    """The pattern's first group, or all of its match: in file names, else as a folder's name, else in whole paths."""
    try:
        pattern = re.compile(rule, re.IGNORECASE)
    except re.error as error:
        raise InputError(
            f"--{tag} {rule!r} is neither a column nor a regular expression ({error}). An example: '_(left|right)'"
        ) from error
    whole = paths.tolist()
    searches: list[Callable[[str], re.Match[str] | None]] = [
        lambda path: pattern.search(path.rpartition("/")[2]),
        lambda path: next(filter(None, map(pattern.fullmatch, path.split("/")[-2::-1])), None),
        pattern.search,
    ]
    for search in searches:
        tags = [_captured(search(path)) for path in whole]
        if any(tags):
            return tags
    if sheet:
        raise sheet.missing(f"column {rule!r}, and no image name matches it as a pattern", f"Check --{tag}.")
    raise InputError(f"--{tag} {rule!r} matches no image name, such as {whole[0]}.")


def _captured(match: re.Match[str] | None) -> str:
    return next(filter(None, match.groups()), match[0]) if match else ""
