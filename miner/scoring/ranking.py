"""Ranking a gallery's identities for each query."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from miner.progress import Progress, silent

TOP = 5
_CELLS_PER_BLOCK = 2**25
_MOST_QUERIES_PER_BLOCK = 512  # more would not multiply faster, and would leave the processor's cache
_CELLS_PER_IDENTITY = 8

Views = tuple[np.ndarray, np.ndarray]  # the names of the queries' views, and of the gallery's


@dataclass(frozen=True)
class Ranking:
    """(queries, k), likeliest first. Where the gallery has fewer than k identities, scores are minus infinity."""

    nearest: np.ndarray  # each identity's most similar gallery row
    scores: np.ndarray  # its cosine similarity


def similarity_blocks(
    queries: np.ndarray, gallery: torch.Tensor, views: Views | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Some rows of `queries` at a time, and their cosines with the gallery, which the next block overwrites.

    Two images of different `views` get minus infinity. An image with no view is compared with all.
    """
    # One buffer: glibc does not reuse freed aligned blocks, so a new one each time would add up to the whole matrix.
    on_cpu, height = gallery.device.type == "cpu", min(len(queries), max(1, _CELLS_PER_BLOCK // len(gallery)))
    buffer = gallery.new_empty(min(height, _MOST_QUERIES_PER_BLOCK) if on_cpu else height, len(gallery))
    codes, names = pd.factorize(np.concatenate([[""], *(views or ())]))  # no view is 0
    query_views, gallery_views = torch.from_numpy(codes[1:]).to(gallery.device).tensor_split([len(queries)])
    for start in range(0, len(queries), len(buffer) or 1):
        rows = torch.from_numpy(queries[start : start + len(buffer)]).to(gallery.device)
        block, cosines = slice(start, start + len(rows)), buffer[: len(rows)]
        if on_cpu:  # NumPy's BLAS is as fast as torch's on Intel's processors, and much faster on AMD's
            np.matmul(rows.numpy(), gallery.numpy().T, out=cosines.numpy())
        else:
            torch.mm(rows, gallery.T, out=cosines)
        if len(names) > 2:
            own = query_views[block, None]
            cosines.masked_fill_((own != gallery_views) & (own != 0) & (gallery_views != 0), -torch.inf)
        yield block, cosines


def rank_identities(
    queries: np.ndarray,
    gallery: np.ndarray,
    identities: np.ndarray,
    views: Views | None = None,
    progress: Progress = silent,
) -> Ranking:
    """The five likeliest identities, by their most similar image. `identities` codes the rows of `gallery`."""
    rankings = [Ranking(np.empty((0, TOP), np.int64), np.empty((0, TOP), np.float32))]
    for block, similarities in similarity_blocks(queries, torch.from_numpy(gallery), views):
        rankings.append(top_identities(similarities, identities, TOP))
        progress("Ranking identities", block.stop, len(queries))
    return join_rankings(rankings)


def best_cells(similarities: torch.Tensor, identities: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and columns of each row's largest cells, best first: usually enough to hold so many identities."""
    count = min(_CELLS_PER_IDENTITY * identities, similarities.shape[1])
    if similarities.device.type == "cpu":
        return largest_cells(similarities.numpy(), count)
    values, columns = similarities.topk(count)
    return values.cpu().numpy(), columns.cpu().numpy()


def largest_cells(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """As `topk`, in one vectorised pass: a row's largest cells all lie in the groups with the largest maxima."""
    height, width = matrix.shape
    group_size = max(1, round((width / count / 4) ** 0.5))  # a candidate costs about four times a group
    groups = width // group_size  # a group's cells are this far apart
    grouped = groups * group_size
    maxima = matrix[:, :grouped].reshape(height, group_size, groups).max(axis=1)
    best_groups = np.argpartition(maxima, -count)[:, None, -count:]
    in_groups = (best_groups + groups * np.arange(group_size)[:, None]).reshape(height, -1)
    columns = np.hstack([in_groups, np.tile(np.arange(grouped, width), (height, 1))])
    values = matrix.ravel().take(columns + width * np.arange(height)[:, None])
    best = np.argpartition(values, -count)[:, -count:]
    best = np.take_along_axis(best, np.argsort(-np.take_along_axis(values, best, 1), kind="stable"), 1)
    return np.take_along_axis(values, best, 1), np.take_along_axis(columns, best, 1)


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
