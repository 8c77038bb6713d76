"""Retrieval scores, computed a block of queries at a time."""

from dataclasses import dataclass

import numpy as np
import torch

from miner.mining.arrays import run_starts
from miner.progress import Progress, silent
from miner.scoring.protocols import Matches
from miner.scoring.ranking import (
    TOP,
    best_cells,
    join_rankings,
    place_of,
    precision_at_top,
    similarity_blocks,
    top_identities,
)

_MOST_COUNTED_SINGLY = 8  # matches of one query; for more, sorting its row is faster


@dataclass(frozen=True)
class Scores:
    """Arrays have a row for each query. Images are given as rows of the table, and similarities are cosines."""

    queries: np.ndarray  # those with a match to find
    identities: int
    first_match: np.ndarray  # the most similar true match
    first_match_similarity: np.ndarray
    ranks: np.ndarray  # of that match among the gallery's images, from 1
    nearest: np.ndarray  # (queries, 5), most similar first; -1 where the gallery has no more
    similarities: np.ndarray  # (queries, 5), of those; NaN where it has no more
    average_precisions: np.ndarray  # over the whole ranking
    average_precisions_at_r: np.ndarray  # over its first R places, R being the number of matches
    top_scores: np.ndarray  # (queries, 6), of the likeliest identities
    top_is_right: np.ndarray

    @property
    def hits(self) -> np.ndarray:
        return self.ranks == 1

    @property
    def precision_at_1(self) -> float:
        return float(self.hits.mean())

    @property
    def top_5_accuracy(self) -> float:
        """Rank-5 of the cumulative matching curve: a true match is among the five nearest images."""
        return float((self.ranks <= TOP).mean())

    @property
    def mean_average_precision(self) -> float:
        return float(self.average_precisions.mean())

    @property
    def map_at_r(self) -> float:
        return float(self.average_precisions_at_r.mean())

    @property
    def map_at_5(self) -> float:
        return float(precision_at_top(place_of(self.top_is_right)).mean())


class Scorer(Matches):
    def score(
        self, embeddings: np.ndarray, device: torch.device, progress: Progress = silent, *, within_views: bool = False
    ) -> Scores:
        """`embeddings` has a unit-length row for each row of the table.

        With `within_views`, other identities' images of another view are no impostors either, as in `identify`.
        """
        gallery_embeddings = torch.from_numpy(embeddings[self.gallery]).to(device)
        gallery_identities = self.identity_codes[self.gallery]
        blocks, rankings = [], []
        views = (self.views[self.queries], self.views[self.gallery]) if within_views else None
        for block, similarities in similarity_blocks(embeddings[self.queries], gallery_embeddings, views):
            queries = self.queries[block]
            rows, columns, is_match = self.own_identity(queries)
            similarities[torch.from_numpy(rows[~is_match]), torch.from_numpy(columns[~is_match])] = -torch.inf
            best = best_cells(similarities, TOP + 1)
            rankings.append(top_identities(similarities, gallery_identities, TOP + 1, best))
            ranked = _rank_matches(similarities, rows[is_match], columns[is_match], best[1])
            blocks.append(self._describe_queries(queries, *ranked) | self._nearest_images(*best))
            progress("Scoring", block.stop, len(self.queries))
        top = join_rankings(rankings)
        right = (gallery_identities[top.nearest] == self.identity_codes[self.queries, None]) & np.isfinite(top.scores)
        arrays = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return Scores(self.queries, self.identities, top_scores=top.scores, top_is_right=right, **arrays)

    def _describe_queries(
        self, queries: np.ndarray, columns: np.ndarray, similarities: np.ndarray, ranks: np.ndarray
    ) -> dict[str, np.ndarray]:
        """From every match of the queries, in order of query and then of rank."""
        counts = self.counts[queries]
        firsts = counts.cumsum() - counts
        precisions = (np.arange(len(ranks)) - firsts.repeat(counts) + 1) / ranks
        return {
            "first_match": self.gallery[columns[firsts]],
            "first_match_similarity": similarities[firsts],
            "ranks": ranks[firsts],
            "average_precisions": np.add.reduceat(precisions, firsts) / counts,
            "average_precisions_at_r": np.add.reduceat(precisions * (ranks <= counts.repeat(counts)), firsts) / counts,
        }

    def _nearest_images(self, similarities: np.ndarray, columns: np.ndarray) -> dict[str, np.ndarray]:
        padding = (0, 0), (0, max(0, TOP - columns.shape[1]))
        similarities = np.pad(similarities[:, :TOP], padding, constant_values=-np.inf)
        there = np.isfinite(similarities)
        return {
            "nearest": np.where(there, self.gallery[np.pad(columns[:, :TOP], padding)], -1),
            "similarities": np.where(there, similarities, np.nan),
        }


def _rank_matches(
    similarities: torch.Tensor, rows: np.ndarray, columns: np.ndarray, best_columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, similarity and rank of each match, in order of row and then of rank.

    `rows` ascend, and a row's columns too. A match that is among `best_columns` has its place there as its rank.
    """
    values = similarities[torch.from_numpy(rows), torch.from_numpy(columns)].cpu().numpy()
    width = similarities.shape[1]
    cells, best = rows * width + columns, np.arange(len(best_columns))[:, None] * width + best_columns
    at = np.searchsorted(cells, best).clip(max=len(cells) - 1)
    listed = cells[at] == best
    ranks = np.zeros(len(cells), np.int64)
    ranks[at[listed]] = np.nonzero(listed)[1] + 1

    # The others need their whole row. Each row's come best first, and tied ones take the last places of their tie.
    order = np.lexsort((-values, np.where(ranks > 0, ranks, width + 1), rows))
    columns, values, ranks = columns[order], values[order], ranks[order]
    unranked = np.flatnonzero(ranks == 0)
    if len(unranked):
        their_rows, their_values = rows[unranked], values[unranked]
        for part in np.split(np.arange(len(unranked)), run_starts(their_rows)[1:]):
            whole_row = similarities[int(their_rows[part[0]])].cpu().numpy()
            ranks[unranked[part]] = _count_at_least(whole_row, their_values[part])
        ties = run_starts(their_rows * (width + 1) + ranks[unranked])
        sizes = np.diff(ties, append=len(unranked))
        ranks[unranked] -= (ties + sizes - 1).repeat(sizes) - np.arange(len(unranked))
    return columns, values, ranks


def _count_at_least(row: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """How many of the row's cells reach each of the descending `bounds`."""
    if len(bounds) <= _MOST_COUNTED_SINGLY:
        return np.array([np.count_nonzero(row >= bound) for bound in bounds])
    rivals = np.sort(row.compress(row >= bounds[-1]))
    return len(rivals) - np.searchsorted(rivals, bounds)
