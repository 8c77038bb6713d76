"""Points out names of files and folders that suggest another reading of the data."""

import re
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from miner.data.options import DataOptions
from miner.data.words import some_of

_LEVEL_NAMES = {
    "encounter": re.compile(
        r"(19|20)\d\d([-_. ]?\d\d?){0,2}|\d\d?[-_.]\d\d?[-_.]\d{2,4}"
        r"|(day|session|visit|encounter|sighting|video|clip|cam|camera|seq|track)[-_ ]?\d+",
        re.IGNORECASE,
    ),
    "view": re.compile(r"(left|right|front|back|dorsal|ventral)([-_ ]?(side|flank))?", re.IGNORECASE),
}
_SIDE_PATTERNS = ("left|right", "[-_ ](left|right)", "[-_ ]([lr])[-_ .]")
_NEARLY_ALL = 0.9


def naming_notes(table: pd.DataFrame, options: DataOptions, from_folders: bool) -> Iterator[str]:
    if not options.view:
        yield from _sides_in_names(table.path)
    if from_folders:
        if not options.identity_prefix:
            yield from _subfolders(table.identity[table.identity != ""].unique().tolist())
        yield from _restarted_numbers(table)


def _sides_in_names(paths: pd.Series) -> Iterator[str]:
    names = [path.rpartition("/")[2].lower() for path in paths.sample(min(len(paths), 2000), random_state=0)]
    for pattern in _SIDE_PATTERNS:
        sides = [found[0] for name in names if len(found := re.findall(pattern, name)) == 1]
        if len(sides) >= _NEARLY_ALL * len(names) and len(set(sides)) == 2:
            yield f"The file names say left or right. To pair only images of one side, give --view '{pattern}'."
            return


def _subfolders(identities: list[str]) -> Iterator[str]:
    """bella/2023 and bella/2024 are two identities, like greek/alpha and greek/beta, but are seldom meant so."""
    alike: dict[tuple[str, int, str], list[str]] = defaultdict(list)
    for identity in identities:
        parts = identity.split("/")
        for level, part in enumerate(parts if len(parts) > 1 else ()):
            for tag, pattern in _LEVEL_NAMES.items():
                if pattern.fullmatch(part):
                    alike[tag, len(parts) - level, "/".join(parts[:level] + parts[level + 1 :])].append(identity)
    found = {(tag, height): names for (tag, height, _), names in reversed(alike.items()) if len(names) > 1}
    for (tag, height), names in found.items():
        folder_pattern = "([^/]+)" + "/[^/]+" * height + "$"
        yield (
            f"{names[0]} and {names[1]} are taken as different identities. If they are one individual's {tag}s, "
            f"give --{tag} '{folder_pattern}'."
        )
    known = set(identities)
    if inner := [identity for identity in identities if identity.rpartition("/")[0] in known]:
        yield f"Taken as identities of their own, though inside another identity's folder: {some_of(inner)}."


def _restarted_numbers(table: pd.DataFrame) -> Iterator[str]:
    """MSMT17 numbers its training and its test people from 0, and they are different people."""
    known = table[(table.identity != "") & (table.split != "")]
    numbered = [split for split, names in known.groupby("split").identity.unique().items() if _counts_up(names)]
    if "train" in numbered and len(numbered) > 1:
        others = " and ".join(split for split in numbered if split != "train")
        yield (
            f"The identities of train are numbered from the start again in {others}, and one number is taken as one "
            "individual. If they are different individuals, rename them, or give a label file."
        )


def _counts_up(names: list[str]) -> bool:
    numbers = sorted({int(name) for name in names if name.isdecimal()})
    return 1 < len(numbers) == len(names) and numbers[0] <= 1 and numbers[-1] - numbers[0] == len(numbers) - 1
