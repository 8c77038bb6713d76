"""Reads delimited text and workbooks as tables of text cells."""

from miner.data.sheets.reading import read_sheet
from miner.data.sheets.sheet import ColumnRoles, Sheet

__all__ = ["ColumnRoles", "Sheet", "read_sheet"]
