"""CSV that is safe to open in a spreadsheet."""

import pandas as pd

# A spreadsheet runs a cell that starts like this as a formula. A plain signed number is harmless.
_FORMULA = r"^(?![+-]\d+(?:\.\d+)?$)(\s*[=+\-@]|[\t\r])"


def to_csv(table: pd.DataFrame) -> str:
    """Text that would run as a formula gets the apostrophe that marks it as text."""
    texts = table.select_dtypes(["object", "string"])
    guarded = {}
    for name, column in texts.items():
        suspect = column.str.contains(r"^[\s=+\-@]", na=False)
        guarded[name] = column.mask(suspect, column[suspect].astype(object).str.replace(_FORMULA, r"'\1", regex=True))
    return table.assign(**guarded).to_csv(index=False, lineterminator="\n", float_format="%.7g")


def unguarded(cells: pd.DataFrame) -> pd.DataFrame:
    """Text cells as they were before `to_csv`."""
    return cells.apply(lambda column: column.str.replace(r"^'([=+\-@])", r"\1", regex=True))
