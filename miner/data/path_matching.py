"""Pairs the names in one list of images with the paths in another, when each may spell more or less of a path."""

from collections import defaultdict

from miner.data.words import file_stem, fold, is_image_name, without_ending


def paths_named(names: list[str], paths: list[str]) -> list[list[str]]:
    """For each name, the path that it equals, or else those that end with it or that it ends with."""
    exact = set(paths)
    if exact.issuperset(names):
        return [[name] for name in names]
    by_stem = defaultdict(list)
    for path in dict.fromkeys(paths):
        by_stem[file_stem(path)].append(path)
    return [
        [name] if name in exact else [path for path in by_stem.get(file_stem(name), ()) if _same_tail(name, path)]
        for name in names
    ]


def _same_tail(name: str, path: str) -> bool:
    if not (is_image_name(name) and is_image_name(path)):
        name, path = without_ending(name), without_ending(path)
    name, path = fold("/" + name), fold("/" + path)
    return name.endswith(path) or path.endswith(name)
