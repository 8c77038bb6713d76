"""CSV that is safe to open in a spreadsheet."""

import re

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula. A plain signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(?:\.\d+)?$)(\s*[=+\-@]|[\t\r])")


def guarded(text: str) -> str:
    """Text that would run as a formula gets the apostrophe that marks it as text."""
    return "'" + text if _FORMULA.match(text) else text


def to_csv(table: pd.DataFrame) -> str:
    """With every text cell guarded. Columns may share a name."""
    safe = table.copy()
    for position, (_, column) in enumerate(table.items()):
        if column.dtype == object or isinstance(column.dtype, pd.StringDtype):
            suspect = column.astype(str).str.contains(r"^[\s=+\-@]", na=False).to_numpy()
            if suspect.any():
                safe.iloc[suspect, position] = [guarded(str(cell)) for cell in column[suspect]]
    return safe.to_csv(index=False, lineterminator="\n", float_format="%.7g")


def unguarded(cells: pd.DataFrame) -> pd.DataFrame:
    """Text cells as they were before `to_csv`."""
    return cells.apply(lambda column: column.str.replace(r"^'([=+\-@])", r"\1", regex=True))
