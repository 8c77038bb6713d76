"""A table of text cells, and a record of which column served which role."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from miner.data.sheets.rows import PADDING, Rows
from miner.data.words import plain, some_of
from miner.errors import InputError


@dataclass(frozen=True)
class ColumnRoles:
    """How one file was read."""

    file: str
    encoding: str  # "" for a workbook
    roles: dict[str, list[str]]  # such as "identity": ["Id"]
    unused: list[str]


@dataclass(frozen=True)
class Sheet:
    path: Path
    encoding: str
    header: list[str]  # all blank if the file has no header row
    header_row: int | None
    cells: pd.DataFrame  # trimmed text; columns by position, rows by their number in the file
    untrimmed_rows: Callable[[], Rows]
    roles: dict[str, list[str]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Each column's heading or, without one, its position."""
        return [heading or f"column {position + 1}" for position, heading in enumerate(self.header)]

    def column(self, name: str) -> pd.Series | None:
        """The column headed `name`, whatever its case, spaces and punctuation. One with no heading goes by number."""
        names, loose = self.names, (plain(name), plain(f"column {name}"))
        exact = [i for i, heading in enumerate(names) if heading == name]
        found = exact or [i for i, heading in enumerate(names) if plain(heading) == loose[not self.header[i]]]
        if any(not self.cells[i].equals(self.cells[found[0]]) for i in found[1:]):
            raise InputError(f"{self.path} has two different columns named {names[found[0]]!r}. Rename one.")
        return self.cells[found[0]].rename(names[found[0]]) if found else None

    def columns(self, names: Collection[str]) -> list[pd.Series]:
        """Those of the named columns that the sheet has, in the order asked for."""
        return [column for name in names if (column := self.column(name)) is not None]

    def chosen_column(self, name: str, flag: str) -> pd.Series:
        column = self.column(name)
        if column is None:
            raise self.missing(f"column {name!r}", f"Check {flag}.")
        return column

    def declines(self, chosen: str | None) -> bool:
        """Whether a flag that names a column says "none"."""
        return chosen is not None and plain(chosen) == "none" and self.column(chosen) is None

    def use(self, role: str, *columns: pd.Series) -> None:
        self.roles[role] = [str(column.name) for column in columns]

    def positions(self, role: str) -> list[int]:
        return [i for i, name in enumerate(self.names) if name in self.roles.get(role, ())]

    def as_written(self) -> dict[int, list[str]]:
        """The header and the rows by their numbers, with each cell's own spaces and apostrophes."""
        header = {} if self.header_row is None else {self.header_row: list(self.header)}
        rows = header | dict(zip(self.cells.index.tolist(), self.cells.to_numpy().tolist(), strict=True))
        for number, written in self.untrimmed_rows():
            cells = rows.get(number, [])
            for position, (cell, original) in enumerate(zip(cells, written, strict=False)):
                # They differ by more where a space comes before an opening quote.
                if original.strip(PADDING) in (cell, "'" + cell):
                    cells[position] = original
        return rows

    def unused(self, rows: pd.Index) -> list[pd.Series]:
        """These rows of each column that has no role yet, and has a heading or a value."""
        used = {name for names in self.roles.values() for name in names}
        columns = ((i, self.cells[i][rows].rename(name)) for i, name in enumerate(self.names) if name not in used)
        return [column for i, column in columns if self.header[i] or (column != "").any()]

    def column_roles(self) -> ColumnRoles:
        unused = [str(column.name) for column in self.unused(self.cells.index)]
        return ColumnRoles(self.path.name, self.encoding, dict(self.roles), unused)

    def missing(self, what: str, advice: str) -> InputError:
        if self.header_row is None:
            first = some_of(self.cells.iloc[0], 12)
            return InputError(f"{self.path} has no header row, and no {what}. Its first row is: {first}. {advice}")
        headings = some_of(filter(None, self.header), 12)
        return InputError(f"{self.path} has no {what}. Its columns are: {headings}. {advice}")

    def error_at(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, row {row}: {problem}")
