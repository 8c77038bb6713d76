"""Cutting an epoch's pairs into batches, so that every pair is trained on exactly once."""

from dataclasses import dataclass

import numpy as np

from miner.errors import InputError


@dataclass(frozen=True)
class Batch:
    images: np.ndarray  # (k,) distinct positions in the labels
    matching: np.ndarray  # (p, 2) positions in `images`
    different: np.ndarray  # (p, 2)


def cut_into_batches(
    matching: np.ndarray,
    different: np.ndarray,
    batch_size: int,
    rng: np.random.Generator,
    chained: bool = True,
    multiple_of: int = 1,
) -> list[Batch]:
    """Even batches of at most `batch_size` images, in a number that is a multiple of `multiple_of`.

    Chained batches follow the walk from an image to its match, to that one's impostor, to its match, and so on.
    Neighbours in the walk share an image, so about 2n forward passes serve the epoch's 2n pairs, not 4n.
    """
    if chained:
        matching, different = _chain(matching, different, rng)
    else:
        matching, different = rng.permutation(matching), rng.permutation(different)
    batches = []
    count = count_batches(len(matching), batch_size, chained, multiple_of)
    for pairs in np.array_split(np.stack([matching, different], axis=1), count):
        images, positions = np.unique(pairs, return_inverse=True)
        positions = positions.reshape(pairs.shape)
        batches.append(Batch(images, positions[:, 0], positions[:, 1]))
    return batches


def count_batches(participants: int, batch_size: int, chained: bool, multiple_of: int = 1) -> int:
    # Each end of a chained batch may cut through a cycle, which takes one image more.
    pairs_of_each_kind = (batch_size - 2) // 2 if chained else batch_size // 4
    count = -(-participants // (pairs_of_each_kind * multiple_of)) * multiple_of
    if count > participants:
        raise InputError(
            f"{participants} trainable images cannot be shared evenly between {multiple_of} processes "
            f"in batches of {batch_size}"
        )
    return count


def _chain(matching: np.ndarray, different: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    row_of = np.zeros(matching.max() + 1, np.int64)
    row_of[different[:, 0]] = np.arange(len(different))
    different = different[row_of[matching[:, 1]]]  # row i now goes on from where matching pair i ends
    row_of[matching[:, 0]] = np.arange(len(matching))
    successors = row_of[different[:, 1]].tolist()
    walk = []
    for row in rng.permutation(len(matching)).tolist():
        while (following := successors[row]) >= 0:
            walk.append(row)
            successors[row] = -1
            row = following
    return matching[walk], different[walk]
