"""One refresh: its costs, the pairs used so far, and what the solver keeps from epoch to epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from miner.mining.arrays import spread_evenly
from miner.mining.assignment import solve
from miner.mining.cancelling import CancelCheck
from miner.mining.errors import Infeasible
from miner.mining.hardness import NOISE_LEVELS, SAMPLED_ROWS, noise_width, usual_rank
from miner.mining.participants import Exclusions
from miner.mining.problem import Assignment, Overlay, Problem, WarmStart
from miner.mining.sources import Costs, EmbeddingCosts, PrecomputedCosts

_SAMPLED_CELLS = 2**24


@dataclass(frozen=True)
class _LastSolve:
    """A warm start is valid only if nothing but the used pairs has changed, so it is kept with the rest."""

    images: np.ndarray  # (3, m): the epoch's images, their classes and their groups.
    hardness: float
    noise_step: np.float32
    warm: WarmStart


class Refresh:
    """`ready` says that the costs are the user's own matrix. Only then can there be no embeddings."""

    def __init__(
        self,
        embeddings: np.ndarray | None,
        costs: EmbeddingCosts | PrecomputedCosts,
        noise_keys: np.ndarray,
        *,
        ready: bool,
    ) -> None:
        self.embeddings, self.costs, self._noise_keys, self.ready = embeddings, costs, noise_keys, ready
        if embeddings is not None:
            embeddings.flags.writeable = False
        # Two columns an epoch: each image's partner and the image whose partner it was, or itself if it sat out.
        self._used = np.empty((noise_keys.shape[1], 0), np.int32)
        self._last: _LastSolve | None = None

    def replace_costs(self, costs: PrecomputedCosts) -> None:
        self.costs, self._last = costs, None

    @property
    def is_unused(self) -> bool:
        return not self._used.size

    def start_from_scan(self, scanned: np.ndarray, exclusions: Exclusions, warm: WarmStart) -> None:
        """Spares the first solve its own scan, if that has no noise and the same images."""
        self._last = _LastSolve(np.stack([scanned, exclusions.classes, exclusions.groups]), 1.0, np.float32(0), warm)

    def mine(
        self,
        active: np.ndarray,
        exclusions: Exclusions,
        hardness: float,
        solver: str,
        check_cancel: CancelCheck,
        time_budget: float | None,
        renewed: EmbeddingCosts | None = None,
    ) -> Assignment:
        """Assigns the `active` images to each other and masks the pairs. If it raises, nothing has changed.

        `renewed` costs take the place of the refresh's own, under the same mask.
        """
        costs = (renewed or self.costs).take(active)
        images = np.stack([active, exclusions.classes, exclusions.groups])
        last = None if renewed else self._last
        if last and last.hardness == hardness and np.array_equal(last.images, images):
            warm, noise_step = last.warm, last.noise_step
        else:
            warm, noise_step = None, _noise_step(costs, exclusions, hardness)
        row_keys, column_keys = (keys[active] for keys in self._noise_keys)
        rank = usual_rank(len(active), hardness)
        overlay = Overlay(exclusions.tightened(), self._used_among(active), (row_keys, column_keys), noise_step, rank)
        try:
            result, warm = solve(Problem(costs, overlay), solver, warm, check_cancel, time_budget)
        except Infeasible as error:
            if self._used.size:
                raise Infeasible("no assignment is left without a used pair: call refresh") from error
            raise

        used = np.repeat(np.arange(len(self._used), dtype=np.int32)[:, None], 2, axis=1)
        impostors = active[result.columns]
        used[active, 0], used[impostors, 1] = impostors, active
        self._used = np.hstack([self._used, used])
        self._last = _LastSolve(images, hardness, noise_step, warm) if warm and not renewed else None
        return replace(result, gap=result.gap + costs.rounding_of(result.columns))

    def _used_among(self, active: np.ndarray) -> np.ndarray:
        places = np.full(len(self._used), -1, np.int32)
        places[active] = np.arange(len(active))
        used = places[self._used[active]]
        return np.ascontiguousarray(np.where(used < 0, places[active, None], used))

    def state(self) -> dict[str, np.ndarray]:
        """The keys are those of saved checkpoints, and must not change."""
        state = {"used": self._used}
        if self.embeddings is not None:
            state["embeddings"] = self.embeddings
        if last := self._last:
            state |= {"setting": last.images, "dial": np.array([last.hardness, last.noise_step])}
            state |= {f"warm_{name}": array for name, array in last.warm._asdict().items()}
            if not self.ready:  # Only a ready matrix can be float64.
                state["warm_costs"] = state["warm_costs"].astype(np.float32)
        state = {name: array.copy() for name, array in state.items()}
        if isinstance(self.costs, PrecomputedCosts):  # A cost function may have learned since, so its results are kept.
            members, matrix = self.costs.members.copy(), self.costs.matrix
            state |= {"ready_matrix": matrix} if self.ready else {"members": members, "matrix": matrix}
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._used = state["used"]
        if "setting" in state:
            warm = WarmStart(*(state[f"warm_{name}"] for name in WarmStart._fields))
            hardness, noise_step = state["dial"].tolist()
            if warm.is_exact:
                warm = warm._replace(costs=warm.costs.astype(float))
            self._last = _LastSolve(state["setting"], hardness, np.float32(noise_step), warm)


def sample_rows(costs: Costs, exclusions: Exclusions) -> np.ndarray:
    """Some whole rows, with inf in forbidden cells, to calibrate the noise on."""
    rows = spread_evenly(len(costs), min(SAMPLED_ROWS, 1 + _SAMPLED_CELLS // len(costs)))
    return Overlay.of(exclusions).apply(costs.rows(rows), rows)


def _noise_step(costs: Costs, exclusions: Exclusions, hardness: float) -> np.float32:
    return np.float32(0 if hardness == 1 else noise_width(sample_rows(costs, exclusions), hardness) / NOISE_LEVELS)
