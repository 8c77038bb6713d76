"""Which images are looked up among which, and what counts as a match. It needs no torch."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from miner.data.words import count_of


@dataclass(frozen=True)
class Protocol:
    """Positions in a table with `identity`, `view` and `encounter`. A nameless gallery image is a distractor."""

    queries: np.ndarray
    gallery: np.ndarray
    known_individuals: bool  # whether the gallery is the training set


def plan_protocol(table: pd.DataFrame, scored: pd.Series, training: pd.Series) -> Protocol:
    """The data's own queries and gallery, if it names them. Otherwise the scored images are looked up among each
    other, or among the training images if that is where their identities are."""
    known, scored_as = table["identity"] != "", _scored_as(table, scored)
    distractor = scored_as == "distractor"
    queries = scored & known & scored_as.isin(["", "query", "both"])
    gallery = scored & known & scored_as.isin(["", "gallery", "both"])
    training = training & ~scored
    identities = table["identity"][queries].drop_duplicates()
    names_gallery = (gallery & (scored_as != "")).any()
    if not names_gallery and identities.isin(table["identity"][training]).mean() > 0.5:
        gallery = (training & known) | ((training | scored) & distractor)
        return Protocol(np.flatnonzero(queries), np.flatnonzero(gallery), known_individuals=True)
    return Protocol(np.flatnonzero(queries), np.flatnonzero(gallery | (scored & distractor)), known_individuals=False)


def validation_protocol(images: pd.DataFrame) -> Protocol:
    """That of a run's validation, from its table of images."""
    return plan_protocol(images, images["role"] == "val", images["role"] == "train")


def with_training_distractors(table: pd.DataFrame, protocol: Protocol, training: pd.Series) -> Protocol | None:
    """The same queries and matches, in a gallery of realistic size: the training identities join it as distractors.

    None if that adds no image, as when the gallery is the training set already.
    """
    identities = table["identity"]
    others = np.flatnonzero(training & (identities != "") & ~identities.isin(identities.iloc[protocol.queries]))
    gallery = np.union1d(protocol.gallery, others)
    return Protocol(protocol.queries, gallery, False) if len(gallery) > len(protocol.gallery) else None


def _scored_as(table: pd.DataFrame, scored: pd.Series) -> pd.Series:
    """Each row's query flags. A split named query says the same as a flag, and makes the test split its gallery."""
    blank = pd.Series("", table.index)
    flags, split = table.get("scored_as", blank), table.get("split", blank)
    if not (scored & (split == "query")).any():
        return flags
    return flags.mask(flags == "", split.map({"query": "query", "gallery": "gallery", "test": "gallery"}).fillna(""))


class Matches:
    """Each query's matches in the gallery.

    An identity's images of another view, or of the query's own encounter, are neither matches nor impostors.
    """

    def __init__(self, table: pd.DataFrame, protocol: Protocol) -> None:
        self.protocol = protocol
        # An image with no encounter is one of its own, which also keeps it from finding itself.
        self._codes = np.stack([_codes(table["identity"]), pd.factorize(table["view"])[0], _codes(table["encounter"])])
        self.identity_codes = self._codes[0]
        self.views = table["view"].to_numpy(object)
        self._is_distractor = (table["identity"] == "").to_numpy()
        self.counts = self._count_in_gallery(self._codes[:2]) - self._count_in_gallery(self._codes)  # for each row
        self.queries = protocol.queries[self.counts[protocol.queries] > 0]  # those with a match to find
        self.identities = len(np.unique(self.identity_codes[self.queries]))
        # Sorted by identity, so that a query's own identity is a short run of columns.
        self.gallery = protocol.gallery[np.argsort(self.identity_codes[protocol.gallery], kind="stable")]

    @property
    def images(self) -> np.ndarray:
        """The rows whose embeddings a score reads."""
        return np.union1d(self.queries, self.gallery)

    @property
    def chance(self) -> float:
        """The precision@1 of guessing."""
        impostors = len(self.gallery) - self._count_in_gallery(self._codes[:1])
        return float(np.mean(self.counts[self.queries] / (self.counts + impostors)[self.queries]))

    def own_identity(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Cells of a (queries, gallery) matrix of the query's identity: row, column and whether it is a match."""
        identity, view, encounter = self._codes[:, queries]
        ordered = self.identity_codes[self.gallery]
        first = np.searchsorted(ordered, identity)
        counts = np.searchsorted(ordered, identity, side="right") - first
        rows = np.repeat(np.arange(len(queries)), counts)
        columns = np.arange(len(rows)) + (first - counts.cumsum() + counts)[rows]
        _, their_view, their_encounter = self._codes[:, self.gallery[columns]]
        return rows, columns, (view[rows] == their_view) & (encounter[rows] != their_encounter)

    def asks_the_same_as(self, other: Matches) -> bool:
        """Whether scores under the two can be compared."""
        return np.array_equal(self._questions(), other._questions())

    def describe(self) -> str:
        protocol, count = self.protocol, f"{len(self.queries):,}"
        distractors = int(self._is_distractor[self.gallery].sum())
        and_distractors = f" and {count_of(distractors, 'distractor')}" if distractors else ""
        if protocol.known_individuals:
            return (
                f"{count} images of {self.identities:,} known individuals, against the training images{and_distractors}"
            )
        if np.array_equal(protocol.queries, protocol.gallery[~self._is_distractor[protocol.gallery]]):
            return f"{count} images of {self.identities:,} identities, each against the others{and_distractors}"
        gallery = f"a gallery of {len(self.gallery) - distractors:,} images{and_distractors}"
        return f"{count} queries of {self.identities:,} identities, against {gallery}"

    def _questions(self) -> np.ndarray:
        images = self.images
        return np.stack([images, pd.factorize(self.identity_codes[images])[0], np.isin(images, self.queries)])

    def _count_in_gallery(self, codes: np.ndarray) -> np.ndarray:
        """For each row, how many gallery images agree with it in all of `codes`."""
        kinds = pd.DataFrame(codes.T).groupby(list(range(len(codes)))).ngroup().to_numpy()
        return np.bincount(kinds[self.protocol.gallery], minlength=len(kinds))[kinds]


def _codes(names: pd.Series) -> np.ndarray:
    """A number for each name. Every blank gets one of its own."""
    codes, distinct = pd.factorize(names)
    return np.where(names == "", len(distinct) + np.arange(len(names)), codes)
