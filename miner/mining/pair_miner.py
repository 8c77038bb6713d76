"""The method: from labels and embeddings to each epoch's matching and different pairs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from miner.mining.arrays import is_tensor, spread_evenly
from miner.mining.assignment import Assignment, assign, checked_solver
from miner.mining.cancelling import Checkpoint, OverBudget, carry_on, with_deadline
from miner.mining.costs import METRICS
from miner.mining.embeddings import checked_embeddings, checked_indices, gather
from miner.mining.hardness import DEFAULT_HARDNESS, SAMPLED_ROWS, checked_hardness, noise_keys, noise_width
from miner.mining.problem import Problem
from miner.mining.random_pairs import different_partners, matching_partners
from miner.mining.roster import UNKNOWN, Roster, encode
from miner.mining.sources import CostFunction, Costs, EmbeddingCosts, StoredCosts, evaluate
from miner.mining.survey import CostSurvey, survey

MODES = ("lap", "random")


@dataclass(frozen=True)
class EpochPairs:
    matching: np.ndarray
    different: np.ndarray
    matching_costs: np.ndarray
    different_costs: np.ndarray
    mode: str
    solver: str
    seconds: float
    gap: float
    scans: float
    sat_out: int
    fallback: str | None


class PairMiner:
    def __init__(
        self,
        labels: Any,
        hardness: float = DEFAULT_HARDNESS,
        seed: int = 0,
        *,
        mode: str = "lap",
        solver: str = "auto",
        cost: str | CostFunction = "cosine",
        unknown: Any = None,
        views: Any = None,
        groups: Any = None,
        device: Any = None,
        time_budget: float | None = None,
    ) -> None:
        if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
            raise ValueError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
        if not callable(cost) and cost not in METRICS:
            raise ValueError(f"cost must be {', '.join(METRICS)} or a function, not {cost!r}")
        self.hardness, self.mode, self.time_budget = hardness, mode, time_budget
        self._seed, self._solver, self._cost = int(seed), checked_solver(solver), cost
        self._unknown, self._device = unknown, device
        identities = encode(labels, "labels", unknown=unknown)
        self._size = size = len(identities)
        none = np.full(size, UNKNOWN, np.int32)
        self._roster = Roster(
            identities,
            none if views is None else encode(views, "views", length=size),
            none if groups is None else encode(groups, "groups", length=size),
        )
        self._epochs = self._refreshes = 0
        self._waited = np.zeros(size, np.int32)
        self._used = np.empty((size, 0), np.int32)
        self._embeddings: np.ndarray | None = None
        self._gathered: np.ndarray | None = None
        self._costs: Costs | None = None

    @property
    def hardness(self) -> float:
        return self._hardness

    @hardness.setter
    def hardness(self, hardness: float) -> None:
        self._hardness = checked_hardness(hardness)

    @property
    def mode(self) -> str:
        return self._mode

    @mode.setter
    def mode(self, mode: str) -> None:
        if mode not in MODES:
            raise ValueError(f"mode must be {' or '.join(MODES)}, not {mode!r}")
        self._mode = mode

    @property
    def time_budget(self) -> float | None:
        return self._time_budget

    @time_budget.setter
    def time_budget(self, seconds: float | None) -> None:
        if seconds is not None and not (isinstance(seconds, Real) and float(seconds) > 0):
            raise ValueError(f"time_budget must be a positive number of seconds or None, not {seconds!r}")
        self._time_budget = seconds

    @property
    def refreshes(self) -> int:
        return self._refreshes

    @property
    def participants(self) -> np.ndarray:
        return self._roster.participants

    @property
    def embeddings(self) -> np.ndarray | None:
        return self._embeddings

    def refresh(self, embeddings: Any = None, checkpoint: Checkpoint | None = None) -> None:
        device = self._device or (embeddings.device if is_tensor(embeddings) else None)
        if embeddings is None:
            if self._gathered is None:
                raise ValueError("refresh needs embeddings: pass them, or call update first")
            array = np.nan_to_num(self._gathered)
        else:
            array = checked_embeddings(embeddings, self._size, "label", directions=not callable(self._cost))
        if callable(self._cost):
            self._costs = evaluate(self._cost, array, device, checkpoint or carry_on)
        else:
            self._costs = EmbeddingCosts(array, self._cost, device)
        self._embeddings, self._gathered, self._used = array, None, self._used[:, :0]
        self._refreshes += 1

    def update(self, indices: Any, embeddings: Any) -> None:
        indices = checked_indices(indices, self._size)
        batch = checked_embeddings(embeddings, len(indices), "index", directions=not callable(self._cost))
        self._gathered = gather(self._gathered, self._embeddings, self._size, batch.shape[1])
        self._gathered[indices] = batch

    def relabel(self, labels: Any) -> None:
        identities = encode(labels, "labels", length=self._size, unknown=self._unknown)
        self._roster = Roster(identities, self._roster.views, self._roster.groups)

    def next_epoch(self, checkpoint: Checkpoint | None = None) -> EpochPairs:
        started = time.perf_counter()
        rng = np.random.default_rng([self._seed, self._epochs, 0])
        playing = self._roster.line_up(self._waited, rng)
        matches = playing[matching_partners(self._roster.match_sets[playing], rng)]
        solved, fallback = None, None
        if self._mode == "lap":
            try:
                solved = self._solve(playing, with_deadline(checkpoint or carry_on, self._time_budget))
            except OverBudget:
                fallback = f"The solve passed its time budget of {self._time_budget:g} s."
        partners = solved.columns if solved else different_partners(self._roster.kinship.take(playing), rng)
        impostors = playing[partners]
        if solved:
            used = np.repeat(np.arange(self._size, dtype=np.int32)[:, None], 2, axis=1)
            used[playing, 0], used[impostors, 1] = impostors, playing
            self._used = np.hstack([self._used, used])
        self._epochs += 1
        self._waited += 1
        self._waited[playing] = 0
        return EpochPairs(
            matching=np.column_stack([playing, matches]),
            different=np.column_stack([playing, impostors]),
            matching_costs=self._pair_costs(playing, matches),
            different_costs=self._pair_costs(playing, impostors),
            mode="lap" if solved else "random",
            solver=solved.solver if solved else "random",
            seconds=time.perf_counter() - started,
            gap=solved.gap if solved else 0.0,
            scans=solved.scans if solved else 0.0,
            sat_out=len(self.participants) - len(playing),
            fallback=fallback,
        )

    def _pair_costs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.full(len(a), np.nan, np.float32) if self._costs is None else self._costs.pairs(a, b)

    def _solve(self, playing: np.ndarray, checkpoint: Checkpoint) -> Assignment:
        if self._costs is None:
            raise ValueError("call refresh with the embeddings before next_epoch")
        costs, kinship = self._costs.take(playing), self._roster.kinship.take(playing)
        width = 0.0
        if self._hardness < 1:
            rows = spread_evenly(len(playing), SAMPLED_ROWS)
            sample = np.where(kinship.related(rows[:, None], slice(None)), np.inf, costs.rows(rows))
            width = noise_width(sample, self._hardness)
        places = np.full(self._size, -1, np.int32)
        places[playing] = np.arange(len(playing))
        used = places[self._used[playing]]
        used = np.where(used < 0, places[playing, None], used)
        keys = noise_keys(self._seed, self._refreshes, self._size)[:, playing]
        matrix = Problem(costs, kinship, used, keys, width).matrix(checkpoint)
        return assign(matrix, self._solver, checkpoint=checkpoint)

    def survey(self, checkpoint: Checkpoint | None = None) -> CostSurvey:
        if self._costs is None or self._embeddings is None:
            raise ValueError("call refresh with the embeddings before survey")
        return survey(self._costs, self._embeddings, self._roster, checkpoint or carry_on)

    def state_dict(self) -> dict[str, np.ndarray]:
        state = {
            "counters": np.array([self._seed, self._epochs, self._refreshes, MODES.index(self._mode)], np.uint64),
            "hardness": np.array([self._hardness]),
            "roster": np.stack([self._roster.identities, self._roster.views, self._roster.groups]),
            "waited": self._waited.copy(),
            "used": self._used.copy(),
            "embeddings": self._embeddings,
            "gathered": None if self._gathered is None else self._gathered.copy(),
            "matrix": self._costs.matrix if isinstance(self._costs, StoredCosts) else None,
        }
        return {name: array for name, array in state.items() if array is not None}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        state = {name: np.array(array) for name, array in state.items()}
        self._seed, self._epochs, self._refreshes, mode = state["counters"].tolist()
        self.mode, self.hardness = MODES[mode], state["hardness"].item()
        self._roster = Roster(*state["roster"])
        self._waited, self._used = state["waited"], state["used"]
        self._embeddings, self._gathered, self._costs = state.get("embeddings"), state.get("gathered"), None
        if "matrix" in state:
            self._costs = StoredCosts(state["matrix"])
        elif self._embeddings is not None:
            self._costs = EmbeddingCosts(self._embeddings, str(self._cost), self._device)
