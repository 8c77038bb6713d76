"""The words that people use for images, splits and unknown individuals, and how we quote theirs back."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice

IMAGE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp"),
    *(".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".gif", ".avif", ".heic", ".heif", ".hif"),
)
TEXT_ENDINGS = (".csv", ".tsv")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")

_SPLIT_WORDS = {
    "train": ("train", "training", "database", "imagesbackground"),
    "val": ("val", "valid", "validation", "validate", "dev"),
    "test": ("test", "testing", "eval", "evaluation"),
    "query": ("query", "queries", "probe"),
    "gallery": ("gallery",),
}
SPLITS = tuple(_SPLIT_WORDS)
_FILLER = "(?:images?|imgs?|photos|data|dataset|set|split|labels|boundingbox)?"
_SPLIT_NAME = re.compile(
    _FILLER
    + "(?:"
    + "|".join(f"(?P<{split}>{'|'.join(words)})" for split, words in _SPLIT_WORDS.items())
    + ")"
    + _FILLER
)
NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "<na>", "none", "null", "-", "[]")
_TRUTHS = dict.fromkeys(("true", "1", "1.0", "yes", "y", "t", "x", "wahr", "vrai", "verdadero"), True) | dict.fromkeys(
    ("false", "0", "0.0", "no", "n", "f", "falsch", "faux", "falso"), False
)
_UNKNOWN = frozenset({"", "newwhale", "newindividual", "unknown"})


def plain(name: str) -> str:
    """A heading or a keyword without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def fold(name: str) -> str:
    """A name as Windows and macOS compare it: whatever its case, and however its accents are stored."""
    return unicodedata.normalize("NFC", name).casefold()


def split_named(name: str) -> str:
    """The split that a folder, file or cell is named for, or ""."""
    match = _SPLIT_NAME.fullmatch(plain(name))
    return (match.lastgroup or "") if match else ""


def truth_named(cell: str) -> bool | None:
    return _TRUTHS.get(cell.lower())


def identity_named(name: str) -> str:
    """The identity that a cell or folder names, or "" where it says that the individual is unknown."""
    return "" if plain(name) in _UNKNOWN else " ".join(unicodedata.normalize("NFC", name).split())


def is_image_name(name: str) -> bool:
    return name.lower().endswith(IMAGE_ENDINGS)


def without_ending(name: str) -> str:
    return name.rpartition(".")[0] if is_image_name(name) else name


def file_stem(path: str) -> str:
    """A file's name without its folder, its ending or its case."""
    return fold(without_ending(path.rpartition("/")[2]))


def count_of(number: int, noun: str) -> str:
    plural = re.sub("y$", "ie", noun) + ("es" if noun.endswith("x") else "s")
    return f"{number:,} {noun if number == 1 else plural}"


def some_of(names: Iterable[str], most: int = 3) -> str:
    """The first few names, for a message."""
    first = [name if len(name) <= 120 else name[:120] + "..." for name in islice(names, most + 1)]
    return ", ".join(first[:most]) + (" and more" if len(first) > most else "")
