"""The named images as clusters of embeddings: one cluster for each view of each identity."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from miner.mining.costs import unit_rows
from miner.mining.known_neighbours import Neighbours, nearest_points, within
from miner.review.evidence import Evidence

# An image this much more similar to another cluster than to its own is more likely misplaced than not.
MISPLACED_LEAD = 0.2
# Such an image hardly counts towards its cluster's centre. It is not 0, as it may be the cluster's only image.
_MISPLACED_WEIGHT = 0.02
# Added to each direction's variance before whitening, in units of the mean variance, so that directions in which an
# identity's images barely vary are not blown up.
_LEAST_RIDGE = 0.3


class Clusters:
    """Arrays about images follow `named`. Similarities are cosines, and minus infinity where there is no cluster."""

    def __init__(self, images: pd.DataFrame, evidence: Evidence) -> None:
        taking_part, has_name = (images["role"] != "excluded").to_numpy(), (images["identity"] != "").to_numpy()
        self.named = np.flatnonzero(taking_part & has_name)
        self.unknown = np.flatnonzero(taking_part & ~has_name & (images["scored_as"] != "distractor").to_numpy())
        self.image_views = pd.factorize(images["view"])[0]
        identities = pd.factorize(images["identity"])[0]
        kinds = identities[self.named] * (self.image_views.max() + 1) + self.image_views[self.named]
        _, firsts, self.cluster_of, self._sizes = np.unique(kinds, True, True, True)
        self.identities, self.views = identities[self.named[firsts]], self.image_views[self.named[firsts]]
        self._members = np.split(self.named[np.argsort(self.cluster_of, kind="stable")], self._sizes.cumsum()[:-1])
        self._weights = np.ones(len(self.named), np.float32)
        cluster_of_image = np.full(len(images) + 1, -1)  # the last is for -1
        cluster_of_image[self.named] = self.cluster_of
        self._candidates = cluster_of_image[evidence.impostors]  # for each image, the clusters of its impostors
        self._searched = np.bincount(self.cluster_of, (evidence.impostors[self.named] >= 0).any(axis=1)) > 0
        self._compare(evidence.points)

    @property
    def agreement(self) -> float:
        """The share of images that are more similar to the rest of their own cluster than to any other."""
        comparable = ~np.isnan(self.own_similarity)
        return float((self.own_similarity > self.rival_similarity)[comparable].mean()) if comparable.any() else 0.0

    def whiten(self) -> None:
        """Shrink the directions in which one identity's images differ, such as pose and light, and compare again."""
        residuals = (self.points[self.named] - self.centres()[0][self.cluster_of]) * self._weights[:, None]
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        # With fewer than about a dozen residuals a dimension, the variances are too uncertain for the least ridge.
        ridge = max(_LEAST_RIDGE, 4 * len(variances) / max(len(residuals) - len(self._sizes), 1))
        self._compare(unit_rows(self.points @ (axes / np.sqrt(variances.clip(0) + ridge * variances.mean() + 1e-9))))

    def centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cluster's mean, and the number of images that it rests on."""
        counts = np.bincount(self.cluster_of, self._weights).astype(np.float32)
        return self._sums() / counts[:, None], counts

    def nearest_to_images(self, images: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each image's nearest cluster of its view but its `own` (-1 for none), and their similarity."""
        found = self._nearest(self.points[images], self.image_views[images], own, self._candidates[images], 1)
        return found[0][:, 0], found[1][:, 0]

    def nearest_to_clusters(self, count: int) -> Neighbours:
        """Each cluster's nearest others of its view. Images' impostors would miss too many, so this is a search."""
        everyone = np.arange(len(self.views))
        return self._nearest(self._directions(), self.views, everyone, np.empty((len(everyone), 0), int), count)

    def most_similar(self, points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
        """For each point, the image of its cluster in `clusters` that is most like it."""
        members = (self._members[cluster] for cluster in clusters)
        return np.array(
            [own[np.argmax(self.points[own] @ point)] for point, own in zip(points, members, strict=True)], int
        )

    def _nearest(
        self, points: np.ndarray, views: np.ndarray, own: np.ndarray, candidates: np.ndarray, count: int
    ) -> Neighbours:
        centres = self._directions()
        clusters, similarities = np.empty((len(points), count), int), np.empty((len(points), count), np.float32)
        for view in np.unique(views):
            rows, offered = views == view, np.flatnonzero(self.views == view)
            own_there, known = (within(offered, len(centres), each[rows]) for each in (own, candidates))
            found, similarities[rows] = nearest_points(
                points[rows], centres[offered], count, own=own_there, known=known, searched=self._searched[offered]
            )
            clusters[rows] = np.append(offered, -1)[found]
        return clusters, similarities

    def _directions(self) -> np.ndarray:
        return unit_rows(self._sums() + 1e-9)

    def _compare(self, points: np.ndarray) -> None:
        """Compare each named image with the rest of its cluster (NaN if it is alone), and with the nearest other."""
        self.points, named = points, points[self.named]
        rest = self._sums()[self.cluster_of] - named * self._weights[:, None]
        own = (unit_rows(rest + 1e-9) * named).sum(axis=1)
        self.own_similarity = np.where(self._sizes[self.cluster_of] > 1, own, np.nan)
        self.rival, self.rival_similarity = self.nearest_to_images(self.named, self.cluster_of)
        misplaced = self.rival_similarity - self.own_similarity > MISPLACED_LEAD
        self._weights = np.where(misplaced, _MISPLACED_WEIGHT, 1).astype(np.float32)

    def _sums(self) -> np.ndarray:
        shape = len(self._sizes), len(self.points)
        return csr_array((self._weights, (self.cluster_of, self.named)), shape) @ self.points
