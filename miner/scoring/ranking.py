"""Ranking a gallery's identities for each query, with "new individual" among them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from miner.progress import Progress, silent

TOP = 5
_CELLS_PER_BLOCK = 2**24
_CELLS_PER_IDENTITY = 16


@dataclass(frozen=True)
class Ranking:
    """(queries, k), likeliest first. Where the gallery has fewer than k identities, scores are minus infinity."""

    nearest: np.ndarray  # each identity's most similar gallery row
    scores: np.ndarray  # its cosine similarity


def similarity_blocks(queries: np.ndarray, gallery: torch.Tensor) -> Iterator[tuple[slice, torch.Tensor]]:
    """Some rows of `queries` at a time, and their cosines with the gallery, which the next block overwrites."""
    # One buffer: glibc does not reuse freed aligned blocks, so a new one each time would add up to the whole matrix.
    buffer = gallery.new_empty(min(len(queries), max(1, _CELLS_PER_BLOCK // len(gallery))), len(gallery))
    for start in range(0, len(queries), len(buffer) or 1):
        rows = torch.from_numpy(queries[start : start + len(buffer)]).to(gallery.device)
        yield slice(start, start + len(rows)), torch.mm(rows, gallery.T, out=buffer[: len(rows)])


def rank_identities(
    queries: np.ndarray, gallery: np.ndarray, identities: np.ndarray, k: int = TOP, progress: Progress = silent
) -> Ranking:
    """Identities by their most similar image. `identities` codes the rows of `gallery`."""
    rankings = []
    for block, similarities in similarity_blocks(queries, torch.from_numpy(gallery)):
        rankings.append(top_identities(similarities, identities, k))
        progress("Ranking identities", block.stop, len(queries))
    return join_rankings(rankings)


def best_cells(similarities: torch.Tensor, identities: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and columns of each row's largest cells, best first: usually enough to hold so many identities."""
    values, columns = similarities.topk(min(_CELLS_PER_IDENTITY * identities, similarities.shape[1]))
    return values.cpu().numpy(), columns.cpu().numpy()


def top_identities(
    similarities: torch.Tensor, identities: np.ndarray, k: int, best: tuple[np.ndarray, np.ndarray] | None = None
) -> Ranking:
    """Works through ever more of each row's best cells, from `best` if it is at hand, until they hold k identities."""
    rows, columns = similarities.shape
    nearest, scores = np.zeros((rows, k), np.int64), np.full((rows, k), -np.inf, np.float32)
    pending, (values, cells) = np.arange(rows), best or best_cells(similarities, k)
    while True:
        keys = np.arange(len(pending))[:, None] * (identities.max() + 1) + identities[cells]
        first = ~pd.Index(keys.ravel()).duplicated().reshape(keys.shape)
        places = first.cumsum(axis=1) - 1
        row, cell = np.nonzero(first & (places < k))
        nearest[pending[row], places[row, cell]] = cells[row, cell]
        scores[pending[row], places[row, cell]] = values[row, cell]
        pending = pending[(places[:, -1] + 1 < k) & (cells.shape[1] < columns)]
        if not len(pending):
            return Ranking(nearest, scores)
        values, cells = best_cells(similarities[torch.from_numpy(pending)], cells.shape[1] // 2)


def join_rankings(rankings: list[Ranking]) -> Ranking:
    return Ranking(np.vstack([part.nearest for part in rankings]), np.vstack([part.scores for part in rankings]))


def precision_at_top(places: np.ndarray) -> np.ndarray:
    """Each query's share of MAP@5, from the place of its right answer, counted from 0."""
    return np.where(places < TOP, 1 / (places + 1), 0)


def place_of(right: np.ndarray) -> np.ndarray:
    """The column of each row's first True, or a place past the top ones."""
    return np.where(right.any(axis=1), right.argmax(axis=1), TOP + 1)


def fit_threshold(scores: np.ndarray, right: np.ndarray, new_fraction: float) -> float:
    """The score for "new individual" that gives the best MAP@5.

    `scores` are queries' top six identities, and `right` marks their own. Each query counts twice: as it is, and as
    a new individual, with its own identity taken out of the gallery.
    """
    places = place_of(right)
    own_scores = np.where(right, scores, -np.inf).max(axis=1)
    others = np.where(right, -np.inf, scores)
    edges = np.quantile(scores[np.isfinite(scores)], np.linspace(0, 1, 401))
    thresholds = (edges[:-1] + edges[1:]) / 2

    def map_at_5(threshold: float) -> float:
        known = precision_at_top(places + (threshold > own_scores)).mean()
        new = precision_at_top((others >= threshold).sum(axis=1)).mean()
        return (1 - new_fraction) * known + new_fraction * new

    return float(max(thresholds, key=map_at_5))
