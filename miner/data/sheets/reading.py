"""Reads a file into a Sheet, or says what else the file is."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from miner.data.limits import MAX_TEXT_BYTES, MAX_WORKBOOK_BYTES
from miner.data.sheets.rows import Rows, header_position, names_image, trimmed
from miner.data.sheets.sheet import Sheet
from miner.data.sheets.text import read_text_table
from miner.data.sheets.workbooks import read_worksheet
from miner.data.words import WORKBOOK_ENDINGS, plain
from miner.errors import InputError, cannot_read
from miner.spreadsheets import unguarded

_SAVE_AS_CSV = "Save the table as CSV, with a row for each image."
_OTHER_KINDS = {
    (".json", ".jsonl", ".ndjson"): f"a JSON file. {_SAVE_AS_CSV}",
    (".npy", ".npz"): "a NumPy array file. Give a folder of images, or a CSV file that names them.",
    (".xml",): f"an XML file. {_SAVE_AS_CSV}",
    (".parquet", ".feather", ".arrow"): f"an Arrow or Parquet file. {_SAVE_AS_CSV}",
    (".mat", ".h5", ".hdf5"): f"a MATLAB or HDF5 file. {_SAVE_AS_CSV}",
    (".pkl", ".pickle", ".pt", ".pth"): f"a pickle or PyTorch file. {_SAVE_AS_CSV}",
    (".db", ".sqlite", ".mdb", ".accdb"): f"a database. {_SAVE_AS_CSV}",
    (".numbers", ".xlsb"): f"a kind of workbook that is not read. {_SAVE_AS_CSV}",
    (".pdf", ".doc", ".docx"): f"a document. {_SAVE_AS_CSV}",
    (".toml", ".yaml", ".yml"): "a settings file, and not a table of images.",
    (".zip", ".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar"): "an archive. Unpack it first.",
    (".mp4", ".mov", ".avi", ".mkv"): "a video. Save its frames as images first.",
}


def read_sheet(path: Path, headings: Collection[str]) -> Sheet:
    """The table in a file, whose header is the early row with the most of the expected `headings`."""
    ending, expected = path.suffix.lower(), {plain(heading) for heading in headings}
    for endings, kind in _OTHER_KINDS.items():
        if ending in endings:
            raise InputError(f"{path} is {kind}")
    is_workbook = ending in WORKBOOK_ENDINGS
    limit = MAX_WORKBOOK_BYTES if is_workbook else MAX_TEXT_BYTES
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is over the limit of {limit // 10**6} MB for a file of its kind.")
        source = read_worksheet(path, expected) if is_workbook else read_text_table(path, expected)
    except OSError as error:
        raise cannot_read(path, error) from error
    rows = trimmed(source.rows())
    if not rows:
        raise InputError(f"{path} is empty.")
    if (position := header_position(rows, expected)) is None:
        body = rows[next(i for i, (_, cells) in enumerate(rows) if names_image(cells)) :]
        header_row, header = None, [""] * len(body[0][1])
    else:
        (header_row, header), body = rows[position], rows[position + 1 :]
    cells = _cells_under(header, body, path)
    return Sheet(path, source.encoding, header, header_row, cells, source.untrimmed_rows)


def _cells_under(header: list[str], rows: Rows, path: Path) -> pd.DataFrame:
    width = len(header)
    rows = [(number, cells) for number, cells in rows if cells != header]  # joined files repeat their header
    if not rows:
        raise InputError(f"{path} has no rows under its header.")
    for number, cells in rows:
        if len(cells) != width:
            if any(cells[width:]):
                raise InputError(
                    f"{path}, row {number}: {len(cells)} cells in a table of {width} columns. "
                    "Name every column, and put quotes around a value that contains the delimiter."
                )
            cells[:] = (cells + [""] * width)[:width]
    return unguarded(pd.DataFrame([cells for _, cells in rows], index=[number for number, _ in rows], dtype=str))
