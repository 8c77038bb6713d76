"""Groups embeddings into small clusters, so that a search can pass over the far ones."""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint64

from miner.mining.arrays import run_starts, slices
from miner.mining.cancelling import CancelCheck
from miner.mining.compiled.kernel import kernel, read_only
from miner.mining.compiled.product import as_panels, blank_block, centre_of, multiply, pack
from miner.mining.compiled.threads import in_threads
from miner.mining.compiled.vectors import HEIGHT, WIDTH, below, lowest_bit
from miner.mining.costs import unit_rows
from miner.mining.participants import Exclusions

LARGEST_CLUSTER = 512
_MIXED = -2  # In place of the class or group of a cluster that has several.
_LEAST_USUAL_SIZE = 96
_KMEANS_ROUNDS, _SAMPLES_PER_CENTRE = 5, 32
_OWN_CLUSTER = 24  # So many images of one class in a cluster are split off, for that class's rows to pass over.
_ROWS_AT_ONCE = 4096


class Clusters(NamedTuple):
    packed: np.ndarray  # Every image's rough embedding, whether it is in a cluster or not.
    members: np.ndarray  # (panels * WIDTH,) the images cluster by cluster, each padded with -1 to whole panels.
    panels: np.ndarray
    starts: np.ndarray  # (clusters + 1,) in panels.
    sizes: np.ndarray  # (clusters,) int32
    centres: np.ndarray  # As panels.
    codes: np.ndarray  # (3, clusters) int32: each one's class, group and part.

    @staticmethod
    def of(
        units: np.ndarray, images: np.ndarray, exclusions: Exclusions, parts: np.ndarray, check_cancel: CancelCheck
    ) -> Clusters:
        """Clusters of these `images`, none of which crosses from one of the `parts` to another."""
        centre = centre_of(units)
        packed = pack(units, centre, rough=True)
        count = int(len(images) / max(_LEAST_USUAL_SIZE, len(images) ** 0.5 / 3) / (parts.max() + 1)) + 1
        nearest = _kmeans(units, centre, packed, images, count, check_cancel) + count * parts[images].astype(np.int64)
        classes, groups = (_where_many(nearest, codes[images]) for codes in (exclusions.classes, exclusions.groups))
        order = np.lexsort((groups, classes, nearest))
        keys, images = np.stack([classes, groups, parts[images], nearest])[:, order], images[order]

        firsts = np.flatnonzero(np.r_[True, np.diff(keys).any(axis=0)])
        ranks = np.arange(len(images)) - np.repeat(firsts, np.diff(firsts, append=len(images)))
        ranks %= LARGEST_CLUSTER  # Equal embeddings are nearest to one centre, however many they are.
        cluster_of = (ranks == 0).cumsum() - 1
        sizes = np.bincount(cluster_of)
        starts = np.r_[0, (-(-sizes // WIDTH)).cumsum()]
        members = np.full(starts[-1] * WIDTH, -1)
        members[starts[cluster_of] * WIDTH + ranks] = images
        centres = as_panels(pack(_directions(units, images, cluster_of), centre, rough=True))
        codes = np.ascontiguousarray(keys[:3, ranks == 0], np.int32)
        return Clusters(packed, members, as_panels(packed, members), starts, sizes.astype(np.int32), centres, codes)


def _where_many(clusters: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each image's code if many in its cluster share it, and otherwise _MIXED."""
    order = np.argsort(keys := (clusters << 32) + codes)
    counts = np.diff(run_starts(keys[order]), append=len(keys))
    result = codes.copy()
    result[order[np.repeat(counts < _OWN_CLUSTER, counts)]] = _MIXED
    return result


def _kmeans(
    units: np.ndarray, centre: np.ndarray, packed: np.ndarray, images: np.ndarray, count: int, check_cancel: CancelCheck
) -> np.ndarray:
    """Each image's nearest of about `count` centres, which are fitted to a sample."""

    def nearest_of(rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
        panels, nearest = as_panels(pack(centres, centre, rough=True)), np.zeros(len(rows), np.int64)
        padding = np.where(np.arange(len(panels) * WIDTH) < len(centres), float32(0), float32(np.inf))

        def job(part: slice) -> None:
            _nearest_centres(packed, rows[part], panels, padding, blank_block(HEIGHT, len(panels)), nearest[part])

        in_threads(job, slices(len(rows), _ROWS_AT_ONCE), check_cancel)
        return nearest

    sample = np.random.default_rng(0).permutation(images)[: _SAMPLES_PER_CENTRE * count]
    centres, sample = units[sample[:count]], np.sort(sample)
    for _ in range(_KMEANS_ROUNDS):
        centres = _directions(units, sample, np.unique(nearest_of(sample, centres), return_inverse=True)[1])
    return nearest_of(images, centres)


def _directions(units: np.ndarray, images: np.ndarray, cluster_of: np.ndarray) -> np.ndarray:
    sums = np.zeros((cluster_of.max() + 1, units.shape[1]), np.float32)
    _add_rows(read_only(units), images, cluster_of, sums)
    return unit_rows(sums)


@kernel
def _add_rows(units: np.ndarray, images: np.ndarray, cluster_of: np.ndarray, sums: np.ndarray) -> None:
    for r in range(len(images)):
        image, cluster = uint64(images[r]), uint64(cluster_of[r])
        for k in range(uint64(units.shape[1])):
            sums[cluster, k] += units[image, k]


@kernel
def _nearest_centres(
    packed: np.ndarray, rows: np.ndarray, panels: np.ndarray, padding: np.ndarray, block: np.ndarray, out: np.ndarray
) -> None:
    for top in range(0, len(rows), HEIGHT):
        multiply(packed, rows[top : top + HEIGHT], panels, False, block)
        for r in range(min(HEIGHT, len(rows) - top)):
            costs, least = block[r], float32(np.inf)
            for start in range(0, len(costs), WIDTH):
                closer = below(costs, padding, start, least)
                while closer:
                    out[top + r] = nearest = start + lowest_bit(closer)
                    least = costs[nearest]
                    closer = below(costs, padding, start, least)
