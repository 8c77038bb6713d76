"""Reads delimited text, finding its encoding and its delimiter."""

import csv
import io
import re
import statistics
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from charset_normalizer import CharsetMatch, from_bytes

from miner.data.sheets.rows import HEADER_WITHIN, Rows, names_image, refuse_too_many, table_score, trimmed
from miner.errors import InputError

_DELIMITERS = ",;\t|"
# Unicode, and the code pages that Excel saves "CSV" in. Among all encodings, a short file often fits a rare one best.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "cp950"]
_JSON = re.compile(r'\s*(\[\s*)?(\{\s*"|\[\s*")')


@dataclass(frozen=True)
class TextTable:
    path: Path
    text: str
    encoding: str
    delimiter: str

    def rows(self) -> Rows:
        # Strict, because an unclosed quote would otherwise swallow the rows after it without a word.
        return self._parsed(skipinitialspace=True, strict=True)

    def untrimmed_rows(self) -> Rows:
        return self._parsed(skipinitialspace=self.delimiter == " ", strict=False)

    def _parsed(self, *, skipinitialspace: bool, strict: bool) -> Rows:
        lines = io.StringIO(self.text, newline="")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=skipinitialspace, strict=strict)
        rows: Rows = []
        start = 1
        try:
            for cells in reader:
                rows.append((start, cells))
                start = reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.path}, row {start}: a quote is out of place or never closed ({error}).") from error
        return rows


def read_text_table(path: Path, expected: set[str]) -> TextTable:
    # No threshold: a table of codes and file names looks nothing like prose, in any encoding.
    matches = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=float("inf"))
    match = min(matches, key=_unlikeliness, default=None)
    if match is None or "\0" in (text := str(match).removeprefix("\ufeff")):
        raise InputError(f'{path} is not text in a usual encoding. Save it as "CSV UTF-8" or as .xlsx.')
    if _JSON.match(text):
        raise InputError(f"{path} holds JSON. Save the table as CSV, with a row for each image.")
    refuse_too_many(max(text.count("\n"), text.count("\r")), path)
    head = [line[:10_000] for line in islice(io.StringIO(text[:1_000_000], newline=""), HEADER_WITHIN)]
    return TextTable(path, text, match.encoding.replace("_", "-"), _delimiter(head, expected))


def _unlikeliness(match: CharsetMatch) -> tuple[bool, float, bool]:
    """Valid UTF-8 is no accident. A few names rarely tell Western from Central European, which is the rarer."""
    encodings = match.could_be_from_charset
    return "utf_8" not in encodings, round(match.chaos, 2), encodings == ["cp1250"]


def _delimiter(head: list[str], expected: set[str]) -> str:
    split = {delimiter: _split(head, delimiter) for delimiter in _DELIMITERS + " "}
    best = max(_DELIMITERS, key=lambda delimiter: table_score(split[delimiter], expected))
    if not split[best] or _usual_width(split[best]) > 1 or _usual_width(split[" "]) == 1:
        return best
    # One column of file names, such as "Bella 1.jpg", may hold spaces too.
    is_one_column = table_score(split[best], expected)[0] > 0 and any(names_image(cells) for _, cells in split[best])
    return best if is_one_column else " "


def _split(lines: list[str], delimiter: str) -> Rows:
    return trimmed(enumerate(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) for line in lines))


def _usual_width(rows: Rows) -> int:
    """Of the last rows, as a title may have any number of lines."""
    return statistics.median_high([len(cells) for _, cells in rows[-9:]] or [1])
