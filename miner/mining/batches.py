"""Cutting an epoch's pairs into batches, so that every pair is trained on exactly once."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Batch:
    images: np.ndarray  # (k,) distinct positions in the labels
    matching: np.ndarray  # (p, 2) positions in `images`
    different: np.ndarray  # (p, 2)


def chained_batches(
    matching: np.ndarray, different: np.ndarray, batch_size: int, rng: np.random.Generator, multiple_of: int = 1
) -> list[Batch]:
    """Batches along the walk image, its match, that one's impostor, its match, and so on.

    Neighbours in the walk share an image, so 2n forward passes serve the epoch's 2n pairs.
    """
    row_of = np.zeros(matching.max() + 1, np.int64)
    row_of[different[:, 0]] = np.arange(len(different))
    different = different[row_of[matching[:, 1]]]  # row i now goes on from where matching pair i ends
    row_of[matching[:, 0]] = np.arange(len(matching))
    walk = _walk(row_of[different[:, 1]].tolist(), rng.permutation(len(matching)).tolist())
    # A cut through a cycle repeats one image, and a batch has two ends.
    return _cut(matching[walk], different[walk], (batch_size - 2) // 2, multiple_of)


def separate_batches(
    matching: np.ndarray, different: np.ndarray, batch_size: int, rng: np.random.Generator, multiple_of: int = 1
) -> list[Batch]:
    """Batches of unrelated pairs, which take 4n forward passes an epoch."""
    return _cut(rng.permutation(matching), rng.permutation(different), batch_size // 4, multiple_of)


def count_batches(pairs: int, pairs_per_batch: int, multiple_of: int = 1) -> int:
    return -(-pairs // (pairs_per_batch * multiple_of)) * multiple_of


def _walk(successors: list[int], starts: list[int]) -> list[int]:
    """Every cycle of a permutation, one after another."""
    walk = []
    for row in starts:
        while (following := successors[row]) >= 0:
            walk.append(row)
            successors[row] = -1
            row = following
    return walk


def _cut(matching: np.ndarray, different: np.ndarray, pairs_per_batch: int, multiple_of: int) -> list[Batch]:
    """Even batches, so that the last is no smaller than the rest."""
    if len(matching) < multiple_of:
        raise ValueError(f"{len(matching)} trainable images are too few to share between {multiple_of} processes.")
    count = min(count_batches(len(matching), pairs_per_batch, multiple_of), len(matching) // multiple_of * multiple_of)
    batches = []
    for pairs in np.array_split(np.stack([matching, different], axis=1), count):
        images, positions = np.unique(pairs, return_inverse=True)
        positions = positions.reshape(pairs.shape)
        batches.append(Batch(images, positions[:, 0], positions[:, 1]))
    return batches
