"""Each identity's images as a cluster, and the images and clusters that sit in the wrong place.

An album is one view of one identity. Every finder gives image ids `a` and `b`, and a `score` from 0 to 1.
"""

import numpy as np
import pandas as pd

from miner.mining.arrays import slices
from miner.mining.costs import unit_rows

_CELLS_PER_BLOCK = 2**23
# Keeps the whitening from blowing up directions in which an identity's images barely vary.
_SHRINKAGE = 0.3
# An image's lead in cosine, for another album over its own, at which it is more likely misplaced than not.
_EVEN_LEAD = 0.2
_RIVALS = 4
_LEAST_LOGIT = -3.0


class Albums:
    def __init__(self, images: pd.DataFrame, evidence: np.ndarray) -> None:
        taking_part = (images["role"] != "excluded").to_numpy()
        named = (images["identity"] != "").to_numpy()
        self._named, self._unnamed = np.flatnonzero(taking_part & named), np.flatnonzero(taking_part & ~named)
        self._views = pd.factorize(images["view"])[0]
        identities = pd.factorize(images["identity"])[0]
        kinds = identities[self._named] * (self._views.max() + 1) + self._views[self._named]
        _, firsts, self._album_of, self._sizes = np.unique(kinds, True, True, True)
        self._album_views = self._views[self._named[firsts]]
        self._members = np.split(self._named[np.argsort(self._album_of, kind="stable")], self._sizes.cumsum()[:-1])
        self._weights = np.ones(len(self._named), np.float32)
        # A first look finds the plainly misplaced images, so that they shape neither the whitening nor the albums.
        self._place(evidence)
        self._place(self._whiten(evidence))

    def wrong_labels(self) -> pd.DataFrame:
        """Images that are much more like another identity's than like their own."""
        lead = self._rival_likeness - self._own
        found = np.flatnonzero(lead > 0)
        return self._suspects(self._named[found], self._rival[found], (lead[found] - _EVEN_LEAD) / 0.1)

    def names_for_unknown(self) -> pd.DataFrame:
        """Unknown images that are as like an identity as its own images are, and more than strangers get."""
        if not len(self._unnamed) or np.isnan(self._own).all():
            return self._suspects(self._unnamed[:0], self._rival[:0], np.empty(0))
        none = np.full(len(self._unnamed), -1)
        albums, likeness = self._nearest_albums(self._points[self._unnamed], self._views[self._unnamed], none, 1)
        typical, strangers_best = np.nanmedian(self._own), np.quantile(self._rival_likeness.clip(-1), 0.9)
        return self._suspects(self._unnamed, albums[:, 0], (likeness[:, 0] - max(typical, strangers_best)) / 0.05)

    def same_identities(self) -> pd.DataFrame:
        """Albums whose centres are no further apart than two samples of one album would be."""
        centres, counts = self._centres()
        scatter = counts * (1 - (centres**2).sum(axis=1))
        usual_spread = max(scatter.sum() / max((counts - 1).clip(0).sum(), 1), 0.05)
        albums = np.arange(len(centres))
        rivals, likeness = self._nearest_albums(unit_rows(centres), self._album_views, albums, _RIVALS)
        rows, places = np.nonzero(np.isfinite(likeness[:, :2]))
        a, b = np.unique(np.sort([rows, rivals[rows, places]], axis=0), axis=1)
        spread = (scatter[a] + scatter[b] + 2 * usual_spread) / (counts[a] + counts[b]).clip(2)
        by_chance = spread * (1 / counts[a].clip(1) + 1 / counts[b].clip(1))
        apart = ((centres[a] - centres[b]) ** 2).sum(axis=1) - by_chance
        # Closeness says less where many identities look alike.
        room = 1 - likeness[:, 1:].clip(0, 0.999).mean(axis=1)
        room = (room[a] + room[b]) / 2 / np.median(room)
        logits = (0.25 - apart / usual_spread / np.sqrt(room.clip(0.1))) / 0.15
        kept = logits > _LEAST_LOGIT
        shown = [self._most_like(centres[other], album) for album, other in zip(a[kept], b[kept], strict=True)]
        return self._suspects(np.array(shown, int), b[kept], logits[kept])

    def _place(self, points: np.ndarray) -> None:
        """Compare each named image with the rest of its album, and with the nearest other album."""
        self._points, named = points, points[self._named]
        weighted = named * self._weights[:, None]
        self._sums = self._sum_by_album(weighted)
        own = (unit_rows(self._sums[self._album_of] - weighted + 1e-9) * named).sum(axis=1)
        self._own = np.where(self._sizes[self._album_of] > 1, own, np.nan)
        rivals, likeness = self._nearest_albums(named, self._views[self._named], self._album_of, 1)
        self._rival, self._rival_likeness = rivals[:, 0], likeness[:, 0]
        self._weights = np.where(self._rival_likeness - self._own > _EVEN_LEAD, 0.02, 1).astype(np.float32)

    def _centres(self) -> tuple[np.ndarray, np.ndarray]:
        """Each album's mean, and the number of images that it rests on."""
        counts = np.bincount(self._album_of, self._weights).astype(np.float32)
        return self._sum_by_album(self._points[self._named] * self._weights[:, None]) / counts[:, None], counts

    def _whiten(self, evidence: np.ndarray) -> np.ndarray:
        """Shrink the directions in which one identity's images differ, such as pose and light."""
        residuals = (evidence[self._named] - self._centres()[0][self._album_of]) * self._weights[:, None]
        variances, axes = np.linalg.eigh(residuals.T @ residuals)
        # With few images to an identity, the variances are known less well.
        shrinkage = max(_SHRINKAGE, 4 * len(variances) / max(len(residuals) - len(self._sizes), 1))
        return unit_rows(evidence @ (axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-9)))

    def _sum_by_album(self, points: np.ndarray) -> np.ndarray:
        by_album = np.argsort(self._album_of, kind="stable")
        return np.add.reduceat(points[by_album], self._sizes.cumsum() - self._sizes)

    def _nearest_albums(
        self, points: np.ndarray, views: np.ndarray, own: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest albums of its view but its `own`, and their cosines: minus infinity for none."""
        centres = unit_rows(self._sums + 1e-9)
        albums, likeness = np.empty((len(points), count), int), np.empty((len(points), count), np.float32)
        for block in slices(len(points), max(1, _CELLS_PER_BLOCK // len(centres))):
            cosines = points[block] @ centres.T
            rows = np.arange(len(cosines))
            if self._views.any():
                cosines[views[block, None] != self._album_views] = -np.inf
            cosines[rows[own[block] >= 0], own[block][own[block] >= 0]] = -np.inf
            for place in range(count):
                albums[block, place] = best = cosines.argmax(axis=1)
                likeness[block, place], cosines[rows, best] = cosines[rows, best], -np.inf
        return albums, likeness

    def _most_like(self, point: np.ndarray, album: int) -> int:
        members = self._members[album]
        return int(members[np.argmax(self._points[members] @ point)])

    def _suspects(self, images: np.ndarray, albums: np.ndarray, logits: np.ndarray) -> pd.DataFrame:
        """Each image beside the album's image that is most like it."""
        kept = logits > _LEAST_LOGIT
        images, albums = images[kept], albums[kept]
        partners = [self._most_like(self._points[image], album) for image, album in zip(images, albums, strict=True)]
        return pd.DataFrame({"a": images, "b": np.array(partners, int), "score": 1 / (1 + np.exp(-logits[kept]))})
