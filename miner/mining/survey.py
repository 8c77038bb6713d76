"""A summary of the whole cost matrix whose size is linear in the number of images."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.mining import dense
from miner.mining.arrays import run_starts, slices, spread_evenly
from miner.mining.assignment import approximates
from miner.mining.auction.compiling import compile_for
from miner.mining.cancelling import CancelCheck
from miner.mining.costs import unit_rows
from miner.mining.histograms import BINS, UNIT_RANGE, CostRange, bin_edges, count_costs, fitted_range
from miner.mining.ordering import look_alike_order
from miner.mining.participants import TrainableImages
from miner.mining.pictures import Picture
from miner.mining.problem import Overlay, Problem, WarmStart
from miner.mining.sources import CELLS_AT_ONCE, Costs, EmbeddingCosts, PrecomputedCosts

NEAREST = 8
_COUNTED_CELLS, _FEWEST_COUNTED_ROWS = 2**22, 64
_COUNTED_MATCHES = 2**17
_SAMPLED_LINES = 128


@dataclass(frozen=True)
class CostSurvey:
    """Noise-free costs, whatever pairs have been used. Positions are those of the labels."""

    order: np.ndarray  # The participants, each identity contiguous and look-alike identities side by side.
    picture: np.ndarray  # (p, p) least allowed cost of each block; order[k] is in block k * p // len(order).
    identity_order: np.ndarray  # The participants by first appearance of their identity, then by position.
    picture_by_identity: np.ndarray  # The same, under `identity_order`.
    cost_range: CostRange  # Of the histograms: 0 to 1, or fitted to custom costs. Those outside count in the end bins.
    different_counts: np.ndarray  # Allowed cells. Past 2,048 participants, an even sample of rows scaled up.
    matching_counts: np.ndarray  # Same-identity cells off the diagonal. Past 131,072, an even sample scaled up.
    nearest: np.ndarray  # (n, 8) int32 cheapest allowed impostors of each image, padded with -1.
    nearest_costs: np.ndarray  # (n, 8) float32, padded with inf.
    approximate: bool = False  # The pictures and the nearest impostors are the least that a search found.

    @property
    def edges(self) -> np.ndarray:
        """Of the histograms' bins."""
        return bin_edges(self.cost_range)


def survey(
    costs: EmbeddingCosts | PrecomputedCosts,
    embeddings: np.ndarray | None,
    trainable: TrainableImages,
    check_cancel: CancelCheck,
    solver: str,
    *,
    fit_range: bool,
    for_auction: bool,
) -> tuple[CostSurvey, WarmStart | None]:
    """With `for_auction` the scan keeps more cells, so that a solve with no noise can start from it."""
    active = trainable.participants  # Until the result is put together, positions are within these.
    identities, overlay = trainable.identities[active], Overlay.of(trainable.exclusions.take(active))
    problem = Problem(costs.take(active), overlay)
    identity_order = np.argsort(identities, kind="stable")
    if isinstance(problem.costs, EmbeddingCosts):
        features = problem.costs.units
    else:
        features = unit_rows(_cost_profiles(problem.costs, overlay) if embeddings is None else embeddings[active])
    order = look_alike_order(features, identities, identity_order, check_cancel)
    pictures = Picture(order), Picture(identity_order)
    nearest = np.full((len(trainable.identities), NEAREST), -1, np.int32)
    nearest_costs = np.full(nearest.shape, np.inf, np.float32)
    for_auction = for_auction and not dense.suits(problem) and overlay.exclusions.tightened() is overlay.exclusions
    warm: WarmStart | None
    if approximate := approximates(problem, solver):
        rows, cells, cell_costs, warm = _search(problem, pictures, check_cancel)
    else:
        rows, (cells, cell_costs, warm) = order, _scan(problem, order, pictures, check_cancel, for_auction=for_auction)
    nearest[active[rows]] = np.where(cell_costs < np.inf, active[cells], -1)
    nearest_costs[active[rows]] = cell_costs
    matching, matching_cells = _sample_matching(problem.costs, identities, order)
    cost_range = UNIT_RANGE
    if fit_range:
        cost_range = fitted_range(_sampled_rows(problem.costs, overlay), np.r_[matching, cell_costs[:, 0]])
    result = CostSurvey(
        order=active[order],
        picture=pictures[0].least,
        identity_order=active[identity_order],
        picture_by_identity=pictures[1].least,
        cost_range=cost_range,
        different_counts=_count_different(problem.costs, overlay, order, cost_range, check_cancel),
        matching_counts=_scaled(count_costs(matching, cost_range), matching_cells / len(matching)),
        nearest=nearest,
        nearest_costs=nearest_costs,
        approximate=approximate,
    )
    return result, warm if for_auction else None


def _sampled_rows(costs: Costs, overlay: Overlay) -> np.ndarray:
    rows = spread_evenly(len(costs), _SAMPLED_LINES)
    return overlay.apply(costs.rows(rows), rows)


def _cost_profiles(costs: Costs, overlay: Overlay) -> np.ndarray:
    """Stands in for embeddings: look-alike images have similar costs against a fixed sample of images."""
    sample = _sampled_rows(costs, overlay)
    low, high = fitted_range(sample, np.empty(0))
    # Most forbidden cells are of the image's own identity, which it resembles.
    profiles = np.where(sample <= high, (sample - low) / (high - low), 0).T
    return profiles - profiles.mean(axis=0)


def _search(
    problem: Problem, pictures: tuple[Picture, ...], check_cancel: CancelCheck
) -> tuple[np.ndarray, np.ndarray, np.ndarray, WarmStart]:
    """In place of `_scan`. It also returns the rows, in an order of its own."""
    compile_for(problem, check_cancel, solving=True, approximate=True)
    from miner.mining.approximate.solve import first_search

    assert isinstance(problem.costs, EmbeddingCosts) and problem.overlay
    found, warm = first_search(problem, check_cancel)
    for picture in pictures:
        picture.add_cells(*found)
        picture.add_sample(problem.costs, problem.overlay.exclusions, check_cancel)
    nearest = np.argsort(found.costs, kind="stable")[:, :NEAREST]
    return found.rows, *_reordered(nearest, found.cells, found.costs), warm


def _scan(
    problem: Problem, rows: np.ndarray, pictures: tuple[Picture, ...], check_cancel: CancelCheck, *, for_auction: bool
) -> tuple[np.ndarray, np.ndarray, WarmStart | None]:
    """The one pass over the matrix. It fills the pictures, and returns each row's nearest cells and their costs."""
    compile_for(problem, check_cancel, solving=for_auction)
    from miner.mining.auction.scan import Scanner
    from miner.mining.auction.shortlist import SAMPLED_CELLS
    from miner.mining.auction.solve import after_first_scan, shortlist_length

    def add_to_pictures(rows: np.ndarray, costs: Any) -> None:
        for picture in pictures:
            picture.add_rows(rows, costs)

    count = shortlist_length(len(rows)) if for_auction else NEAREST
    found = Scanner(problem, check_cancel, add_to_pictures).scan(rows, np.zeros(len(rows)), count, 0.0, columns=False)
    parts = (found[part] for part in slices(len(rows), CELLS_AT_ONCE // found.cells.shape[1]))
    nearest = [_nearest(part.cells, part.costs, repeats=SAMPLED_CELLS) for part in parts]
    cells, costs = map(np.concatenate, zip(*nearest, strict=True))
    return cells, costs, after_first_scan(found) if for_auction else None


def _nearest(cells: np.ndarray, costs: np.ndarray, repeats: int) -> tuple[np.ndarray, np.ndarray]:
    """The cheapest distinct cells of each shortlist, in which up to `repeats` sampled cells may repeat others."""
    costs = np.where(cells >= 0, costs, np.inf)
    cells, costs = _reordered(np.argpartition(costs, NEAREST + repeats)[:, : NEAREST + repeats], cells, costs)
    cells, costs = _reordered(np.lexsort((cells, costs)), cells, costs)
    costs[:, 1:][cells[:, 1:] == cells[:, :-1]] = np.inf
    return _reordered(np.argsort(costs, kind="stable")[:, :NEAREST], cells, costs)


def _reordered(order: np.ndarray, cells: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.take_along_axis(cells, order, axis=1), np.take_along_axis(costs, order, axis=1)


def _count_different(
    costs: Costs, overlay: Overlay, order: np.ndarray, cost_range: CostRange, check_cancel: CancelCheck
) -> np.ndarray:
    size = len(costs)
    rows = order[spread_evenly(size, max(_FEWEST_COUNTED_ROWS, _COUNTED_CELLS // size))]
    counts = np.zeros(BINS)
    for part in slices(len(rows), CELLS_AT_ONCE // size):
        check_cancel()
        counts += count_costs(overlay.apply(costs.rows(rows[part]), rows[part]), cost_range)
    return _scaled(counts, size / len(rows))


def _sample_matching(costs: Costs, identities: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, int]:
    """The costs of an even sample of the same-identity cells, and how many such cells there are.

    The cells are numbered row by row, in an `order` that keeps identities together.
    """
    starts = run_starts(identities[order])
    sizes = np.diff(starts, append=len(identities))
    firsts, cells_in_row = np.repeat(starts, sizes), np.repeat(sizes - 1, sizes)
    ends = cells_in_row.cumsum()
    cells = spread_evenly(int(ends[-1]), _COUNTED_MATCHES)
    rows = np.searchsorted(ends, cells, side="right")
    columns = firsts[rows] + cells - (ends - cells_in_row)[rows]
    return costs.pairs(order[rows], order[columns + (columns >= rows)]), int(ends[-1])


def _scaled(counts: np.ndarray, factor: float) -> np.ndarray:
    return (counts * factor).round().astype(np.int64)
