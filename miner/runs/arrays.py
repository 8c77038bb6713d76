"""The layouts of the arrays that a run keeps for each epoch."""

import numpy as np

# One row an image: its partner as image A of each kind of pair (-1 if it sat out), and the cost as mined.
PARTNERS = np.dtype([("matching", "<i4"), ("different", "<i4"), ("matching_cost", "<f4"), ("different_cost", "<f4")])
# One row an image: the same two costs when trained on, whether validation ranked a match first (-1: not a query),
# and its average precision at R.
RESULTS = np.dtype([("matching_cost", "<f4"), ("different_cost", "<f4"), ("hit", "i1"), ("average_precision", "<f2")])
# One row a validation query: its nearest true match with that match's rank from 1, and its five nearest images (-1
# where the gallery has no more). Similarities are cosines.
VALIDATION = np.dtype(
    [
        ("image", "<i4"),
        ("match", "<i4"),
        ("match_similarity", "<f2"),
        ("rank", "<i4"),
        ("nearest", "<i4", (5,)),
        ("similarities", "<f2", (5,)),
    ]
)


def blank_results(images: int) -> np.ndarray:
    return np.full(images, np.array((np.nan, np.nan, -1, np.nan), RESULTS))
