"""One refresh: its costs, the pairs used so far, and what the solver carries from epoch to epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from miner.mining.arrays import spread_evenly
from miner.mining.assignment import solve
from miner.mining.cancelling import CancelCheck
from miner.mining.errors import Infeasible
from miner.mining.hardness import NOISE_LEVELS, SAMPLED_ROWS, noise_width
from miner.mining.problem import Assignment, Overlay, Problem, WarmStart
from miner.mining.roster import Kinship
from miner.mining.sources import Costs, EmbeddingCosts, HeadCosts

_SAMPLED_CELLS = 2**24


@dataclass(frozen=True)
class _Carried:
    """A warm start survives added masks only, so it is kept with all else that shaped its problem."""

    setting: np.ndarray  # (3, m): the participants, their families and their groups.
    dial: np.ndarray  # The hardness, and the noise step that it came to.
    warm: WarmStart


class Refresh:
    def __init__(self, embeddings: np.ndarray, costs: EmbeddingCosts | HeadCosts, noise_keys: np.ndarray) -> None:
        self.embeddings, self.costs, self._noise_keys = embeddings, costs, noise_keys
        self.embeddings.flags.writeable = False
        # Two columns an epoch: whom each image took and who took it, or itself if it sat out.
        self._used = np.empty((len(embeddings), 0), np.int32)
        self._carried: _Carried | None = None

    def replace_costs(self, costs: HeadCosts) -> None:
        self.costs, self._carried = costs, None

    def mine(
        self,
        playing: np.ndarray,
        kinship: Kinship,
        hardness: float,
        solver: str,
        checkpoint: CancelCheck,
        time_budget: float | None,
    ) -> Assignment:
        """Assigns the images `playing` to each other and masks the pairs. If it raises, nothing has changed."""
        costs = self.costs.take(playing)
        setting = np.stack([playing, kinship.families, kinship.groups])
        carried = self._carried
        if carried and carried.dial[0] == hardness and np.array_equal(carried.setting, setting):
            warm, noise_step = carried.warm, np.float32(carried.dial[1])
        else:
            warm, noise_step = None, _noise_step(costs, kinship, hardness)
        row_keys, column_keys = (keys[playing] for keys in self._noise_keys)
        overlay = Overlay(kinship.tightened(), self._used_among(playing), (row_keys, column_keys), noise_step)
        try:
            result, warm = solve(Problem(costs, overlay), solver, warm, checkpoint, time_budget)
        except Infeasible as error:
            if self._used.size:
                raise Infeasible("no assignment is left without a used pair: call refresh") from error
            raise

        used = np.repeat(np.arange(len(self._used), dtype=np.int32)[:, None], 2, axis=1)
        impostors = playing[result.columns]
        used[playing, 0], used[impostors, 1] = impostors, playing
        self._used = np.hstack([self._used, used])
        self._carried = _Carried(setting, np.array([hardness, noise_step]), warm) if warm else None
        return replace(result, gap=result.gap + costs.rounding_of(result.columns))

    def _used_among(self, playing: np.ndarray) -> np.ndarray:
        places = np.full(len(self._used), -1, np.int32)
        places[playing] = np.arange(len(playing))
        used = places[self._used[playing]]
        return np.ascontiguousarray(np.where(used < 0, places[playing, None], used))

    def state(self) -> dict[str, np.ndarray]:
        state = {"embeddings": self.embeddings, "used": self._used}
        if self._carried:
            state |= {"setting": self._carried.setting, "dial": self._carried.dial}
            state |= {f"warm_{name}": array for name, array in self._carried.warm._asdict().items()}
            state["warm_costs"] = state["warm_costs"].astype(np.float32)  # Which is what they were computed in.
        state = {name: array.copy() for name, array in state.items()}
        if isinstance(self.costs, HeadCosts):  # The head has learned since, so it cannot simply be run again.
            state |= {"members": self.costs.members.copy(), "matrix": self.costs.matrix}
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._used = state["used"]
        if "setting" in state:
            warm = WarmStart(*(state[f"warm_{name}"] for name in WarmStart._fields))
            self._carried = _Carried(state["setting"], state["dial"], warm._replace(costs=warm.costs.astype(float)))


def sample_rows(costs: Costs, kinship: Kinship) -> np.ndarray:
    """Some whole rows, with inf in forbidden cells, to calibrate the noise on."""
    rows = spread_evenly(len(costs), min(SAMPLED_ROWS, 1 + _SAMPLED_CELLS // len(costs)))
    return Overlay.of(kinship).apply(costs.rows(rows), rows)


def _noise_step(costs: Costs, kinship: Kinship, hardness: float) -> np.float32:
    return np.float32(0 if hardness == 1 else noise_width(sample_rows(costs, kinship), hardness) / NOISE_LEVELS)
