"""Retrieval scores, computed a block of queries at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from miner.progress import Progress, silent
from miner.scoring.ranking import TOP, join_rankings, place_of, precision_at_top, similarity_blocks, top_identities


@dataclass(frozen=True)
class Protocol:
    """Who is looked up among whom, as positions in a table with `identity`, `view` and `encounter`."""

    queries: np.ndarray
    gallery: np.ndarray
    known_individuals: bool  # whether the gallery is the training set


@dataclass(frozen=True)
class Scores:
    queries: np.ndarray  # those with a match to find
    hits: np.ndarray  # whether each one's nearest image is a match
    map_at_r: float
    identities: int
    top_scores: np.ndarray  # of each one's six likeliest identities
    top_is_right: np.ndarray

    @property
    def precision_at_1(self) -> float:
        return float(self.hits.mean())

    @property
    def map_at_5(self) -> float:
        return float(precision_at_top(place_of(self.top_is_right)).mean())


def plan_protocol(table: pd.DataFrame, scored: pd.Series, training: pd.Series) -> Protocol:
    """Score images against each other, or against the training set if that is where their identities are."""
    known = table["identity"] != ""
    scored, training = scored & known, training & known & ~scored
    identities = table["identity"][scored].drop_duplicates()
    shared = len(identities) > 0 and identities.isin(table["identity"][training]).mean() > 0.5
    return Protocol(np.flatnonzero(scored), np.flatnonzero(training if shared else scored), bool(shared))


class Scorer:
    """An identity's images of another view, or of the query's own encounter, are neither matches nor impostors."""

    def __init__(self, table: pd.DataFrame, protocol: Protocol) -> None:
        self.protocol = protocol
        encounters, names = pd.factorize(table["encounter"])
        # An image with no encounter is one of its own, which also keeps it from finding itself.
        encounters = np.where(table["encounter"] == "", len(names) + np.arange(len(table)), encounters)
        self._codes = np.stack([pd.factorize(table["identity"])[0], pd.factorize(table["view"])[0], encounters])
        matches = self._count_in_gallery(self._codes[:2]) - self._count_in_gallery(self._codes)
        self.queries = protocol.queries[matches[protocol.queries] > 0]
        self.identities = len(np.unique(self._codes[0, self.queries]))
        self._matches = matches

    @property
    def images(self) -> np.ndarray:
        """The rows whose embeddings `score` reads."""
        return np.union1d(self.queries, self.protocol.gallery)

    def asks_the_same_as(self, other: "Scorer") -> bool:
        """Whether the two scorers' scores can be compared."""
        return np.array_equal(self._questions(), other._questions())

    def describe(self) -> str:
        if self.protocol.known_individuals:
            return f"{len(self.queries):,} images of {self.identities:,} known individuals, against the training images"
        return f"{len(self.queries):,} images of {self.identities:,} identities, each against the others"

    def score(self, embeddings: np.ndarray, device: torch.device, progress: Progress = silent) -> Scores:
        """`embeddings` has a unit-length row for each row of the table."""
        # Sorted by identity, so that the cells to leave out are a short run of each row.
        gallery = self.protocol.gallery[np.argsort(self._codes[0, self.protocol.gallery], kind="stable")]
        gallery_embeddings = torch.from_numpy(embeddings[gallery]).to(device)
        gallery_codes = self._codes[:, gallery]
        hits, precisions, rankings = [], [], []
        for block, similarities in similarity_blocks(embeddings[self.queries], gallery_embeddings):
            queries = self.queries[block]
            identity, view, encounter = self._codes[:, queries]
            rows, columns = _equal_cells(identity, gallery_codes[0])
            left_out = (view[rows] != gallery_codes[1, columns]) | (encounter[rows] == gallery_codes[2, columns])
            similarities[torch.from_numpy(rows[left_out]), torch.from_numpy(columns[left_out])] = -torch.inf
            matches = self._matches[queries]
            ranks = np.arange(1, matches.max() + 1)
            nearest = similarities.topk(len(ranks)).indices.cpu().numpy()
            found = (gallery_codes[0, nearest] == identity[:, None]) & (ranks <= matches[:, None])
            hits.append(found[:, 0])
            precisions.append((found * found.cumsum(axis=1) / ranks).sum(axis=1) / matches)
            rankings.append(top_identities(similarities, gallery_codes[0], TOP + 1))
            progress("Scoring", block.stop, len(self.queries))
        top = join_rankings(rankings)
        right = (gallery_codes[0, top.nearest] == self._codes[0, self.queries, None]) & np.isfinite(top.scores)
        map_at_r = float(np.concatenate(precisions).mean())
        return Scores(self.queries, np.concatenate(hits), map_at_r, self.identities, top.scores, right)

    def _questions(self) -> np.ndarray:
        images = self.images
        return np.stack([images, pd.factorize(self._codes[0, images])[0]])

    def _count_in_gallery(self, codes: np.ndarray) -> np.ndarray:
        """For each row, how many gallery images agree with it in all of `codes`."""
        kinds = pd.DataFrame(codes.T).groupby(list(range(len(codes)))).ngroup().to_numpy()
        return np.bincount(kinds[self.protocol.gallery], minlength=len(kinds))[kinds]


def _equal_cells(values: np.ndarray, ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns where `values[row] == ordered[column]`."""
    first = np.searchsorted(ordered, values)
    counts = np.searchsorted(ordered, values, side="right") - first
    rows = np.repeat(np.arange(len(values)), counts)
    return rows, np.arange(len(rows)) + (first - counts.cumsum() + counts)[rows]
