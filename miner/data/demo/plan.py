"""Decides, from a seed, which whales are photographed, under what names, and which labels are wrong."""

from dataclasses import dataclass, replace

import numpy as np

from miner.errors import InputError

UNKNOWN = "new_whale"
_TWIN_SHARE = 0.12
_UNKNOWN_SHARE = 0.12  # of whales, each seen once and never named
_SINGLETON_SHARE = 0.16
_MOST_PHOTOS = 40


@dataclass(frozen=True)
class DemoSpec:
    seed: int = 0
    whales: int = 270
    split_identities: int = 3  # whales filed under two names
    wrong_labels: int = 6  # photos filed under another whale's name
    duplicates: int = 4  # photos saved again under a new file name


@dataclass(frozen=True)
class Photo:
    path: str
    whale: int
    shot: int  # seeds the pose, light and sea
    label: str
    is_copy: bool = False


@dataclass(frozen=True)
class PlantedTruth:
    """The answers, for scoring a finder of label errors. They are worked out from the seed and never stored."""

    split_identities: list[tuple[str, str]]  # a whale's name, and its second name
    wrong_labels: dict[str, str]  # path: the name that it should have
    duplicates: list[tuple[str, str]]  # the path of an original, and of its copy
    identities: dict[str, str]  # path: the right label of every photo


@dataclass(frozen=True)
class Plan:
    photos: list[Photo]
    families: list[int]  # by whale; near-twins share one
    truth: PlantedTruth


def planted_truth(spec: DemoSpec) -> PlantedTruth:
    return plan_demo(spec).truth


def plan_demo(spec: DemoSpec) -> Plan:
    rng = np.random.default_rng([spec.seed, 0])
    kinds = rng.random(spec.whales)
    counts = np.minimum(1 + np.ceil(rng.lognormal(1.35, 0.85, spec.whales)), _MOST_PHOTOS).astype(int)
    counts[kinds < _UNKNOWN_SHARE + _SINGLETON_SHARE] = 1
    families = [whale - 1 if whale % 2 and rng.random() < 2 * _TWIN_SHARE else whale for whale in range(spec.whales)]
    # Names are random, so that neither they nor the order of the files give an answer away.
    names = (f"w_{number:05x}" for number in rng.choice(16**5, 2 * spec.whales, replace=False))
    labels = [UNKNOWN if kind < _UNKNOWN_SHARE else next(names) for kind in kinds]
    paths = (f"{number:08x}.jpg" for number in rng.choice(16**8, counts.sum() + spec.whales, replace=False))
    albums = [
        [Photo(next(paths), whale, shot, labels[whale]) for shot in range(count)] for whale, count in enumerate(counts)
    ]

    # Each error has a whale of its own, with enough other photos for a reviewer to tell.
    unspoilt = [albums[whale] for whale in rng.permutation(spec.whales) if counts[whale] >= 4]
    if (errors := spec.split_identities + spec.wrong_labels + spec.duplicates) >= len(unspoilt) and errors:
        raise InputError(f"{spec.whales} whales are too few to plant {errors} errors among.")
    truth = PlantedTruth([], {}, [], {})
    for _ in range(spec.split_identities):
        album, alias = unspoilt.pop(), next(names)
        album[len(album) // 2 :] = [replace(photo, label=alias) for photo in album[len(album) // 2 :]]
        truth.split_identities.append((album[0].label, alias))
    for _ in range(spec.duplicates):
        album = unspoilt.pop()
        album.append(replace(album[0], path=next(paths), is_copy=True))
        truth.duplicates.append((album[0].path, album[-1].path))
    for album in [unspoilt.pop() for _ in range(spec.wrong_labels)]:
        truth.wrong_labels[album[0].path] = album[0].label
        album[0] = replace(album[0], label=unspoilt[rng.integers(len(unspoilt))][0].label)
    photos = [photo for album in albums for photo in album]
    truth.identities.update({photo.path: labels[photo.whale] for photo in photos})
    return Plan(photos, families, truth)
