"""The method: from labels and embeddings to each epoch's matching and different pairs."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining import dense
from miner.mining.arrays import as_real_array, is_tensor
from miner.mining.assignment import checked_solver
from miner.mining.cancelling import CancelCheck, OverBudget, never_cancel
from miner.mining.costs import METRICS, unit_rows
from miner.mining.embeddings import Gathered, checked_embeddings, checked_indices
from miner.mining.hardness import DEFAULT_HARDNESS, checked_hardness, hardness_of_width, noise_keys
from miner.mining.random_pairs import different_partners, matching_partners
from miner.mining.refresh import Refresh, sample_rows
from miner.mining.roster import UNKNOWN, Roster, encode
from miner.mining.sources import (
    CostFunction,
    EmbeddingCosts,
    HeadCosts,
    check_storable,
    checked_device,
    evaluate,
    scanning_device,
)
from miner.mining.survey import CostSurvey, survey
from miner.names import MODES


@dataclass(frozen=True)
class EpochPairs:
    """One epoch. Both kinds of pair have the same first column, and every column lists each participant once."""

    matching: np.ndarray  # (m, 2) int64 positions in the labels.
    different: np.ndarray
    matching_costs: np.ndarray  # (m,) float32, free of noise. NaN before the first refresh.
    different_costs: np.ndarray
    mode: str  # What made the different pairs: "lap" or "random".
    solver: str  # "auction", "lapjv", "scipy" or "random"
    seconds: float
    gap: float  # No assignment's total, noise included, is lower by more than this.
    scans: float  # Rows and columns of the costs read, divided by m.
    sat_out: int  # The surplus of an identity that holds over half of the images.
    fallback: str | None  # Why an epoch in lap mode got random pairs.


class PairMiner:
    """Mines each epoch's pairs by linear assignment. One miner must not be used by two threads at once.

    labels: each image's identity, of any hashable kind. None, NaN and `unknown` mean that it has none.
    hardness: from 0 (random partners) to 1 (the plain optimal assignment).
    cost: "cosine", "l2", or a function from two tensors of embeddings, (r, d) and (c, d), to (r, c) costs.
    views: matching pairs stay within a view. groups: images that share one are never a different pair.
    device: where costs are computed; by default, where the embeddings are.
    time_budget: seconds after which a solve is ended, and that epoch gets random pairs.
    """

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
        if not isinstance(seed, int | np.integer) or not 0 <= int(seed) < 2**64:
            raise InputError(f"seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
        if not callable(cost) and cost not in METRICS:
            raise InputError(f"cost must be {', '.join(METRICS)} or a function, not {cost!r}")
        self.hardness, self.mode, self.time_budget = hardness, mode, time_budget
        self._seed = int(seed)
        self._solver = checked_solver(solver)
        self._cost = cost
        self._unknown, self._device = unknown, checked_device(device)
        self._given = encode(labels, "labels", unknown=unknown)
        identities = self._given.codes
        self._size = size = len(identities)
        none = np.full(size, UNKNOWN, np.int32)
        self._roster = Roster(
            identities,
            none if views is None else encode(views, "views", length=size).codes,
            none if groups is None else encode(groups, "groups", length=size).codes,
        )
        if callable(cost):
            check_storable(len(self._roster.participants))
        if solver == "lapjv":
            dense.check_fits(len(self._roster.participants))
        self._epochs = self._refreshes = 0
        self._waited = np.zeros(size, np.int32)  # Epochs since each image last took part.
        self._refresh: Refresh | None = None
        self._gathered: Gathered | None = None
        self._input_device: Any = None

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
            raise InputError(f"mode must be {' or '.join(MODES)}, not {mode!r}")
        self._mode = mode

    @property
    def time_budget(self) -> float | None:
        return self._time_budget

    @time_budget.setter
    def time_budget(self, seconds: float | None) -> None:
        if seconds is not None and not (isinstance(seconds, int | float | np.number) and seconds > 0):
            raise InputError(f"time_budget must be a positive number of seconds or None, not {seconds!r}")
        self._time_budget = seconds

    @property
    def labels(self) -> list[Any]:
        """Those that the miner was made with, and None for unknown."""
        return [self._given.names[code] for code in self._given.codes.tolist()]

    @property
    def metric(self) -> str:
        return "learned" if callable(self._cost) else self._cost

    @property
    def refreshes(self) -> int:
        return self._refreshes

    @property
    def participants(self) -> np.ndarray:
        """The positions of the images that can train."""
        return self._roster.participants

    @property
    def embeddings(self) -> np.ndarray | None:
        """Those of the last refresh, as a read-only (n, d) float32 array."""
        return self._refresh.embeddings if self._refresh else None

    def refresh(self, embeddings: Any = None, checkpoint: CancelCheck | None = None) -> None:
        """Takes new costs from (n, d) embeddings, or else from what `update` gathered, and clears the used pairs."""
        if embeddings is not None:
            array = self._checked(embeddings, self._size, "label")
        elif self._gathered:
            array = self._gathered.complete(self._roster.identities, self.participants)
        else:
            raise InputError("refresh needs embeddings: pass them, or call update first")
        stored = self._evaluate(array, checkpoint or never_cancel)
        self._refreshes += 1
        self._refresh, self._gathered = self._new_refresh(array, stored), None

    def update(self, indices: Any, embeddings: Any) -> None:
        """Keeps a training batch's embeddings of the images `indices`, for `refresh()` to use."""
        indices = checked_indices(indices, self._size)
        batch = self._checked(embeddings, len(indices), "index")
        self._gathered = self._gathered or Gathered.after(self.embeddings, self._size, batch.shape[1])
        self._gathered.put(indices, batch)

    def relabel(self, labels: Any) -> None:
        """Changes the identities from the next epoch on. Used pairs stay used."""
        identities = encode(labels, "labels", length=self._size, unknown=self._unknown).codes
        self._roster = Roster(identities, self._roster.views, self._roster.groups)

    def next_epoch(self, checkpoint: CancelCheck | None = None) -> EpochPairs:
        """The next epoch's pairs. Raises Infeasible when a refresh is due.

        `checkpoint` is called often, and cancels the solve by raising; the miner is then as it was.
        """
        started, checkpoint = time.perf_counter(), checkpoint or never_cancel
        self._cover_newcomers(checkpoint)
        rng = np.random.default_rng([self._seed, self._epochs, 0])
        playing = self._roster.line_up(self._waited, rng)
        kinship = self._roster.kinship.take(playing)
        matches = playing[matching_partners(self._roster.match_sets[playing], rng)]
        solved = fallback = None
        if self._mode == "lap":
            mine = self._latest("next_epoch").mine
            try:
                solved = mine(playing, kinship, self._hardness, self._solver, checkpoint, self._time_budget)
            except OverBudget:
                fallback = f"The solve passed its time budget of {self._time_budget:g} s, so the pairs are random."
        impostors = playing[solved.columns if solved else different_partners(kinship, rng, checkpoint)]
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

    def survey(self, checkpoint: CancelCheck | None = None) -> CostSurvey:
        """Pictures, histograms and nearest impostors of the last refresh's costs, in one scan."""
        latest = self._latest("survey")
        self._cover_newcomers(checkpoint or never_cancel)
        return survey(latest.costs, latest.embeddings, self._roster, checkpoint or never_cancel)

    def hardness_of_noise(self, width: float) -> float:
        """The hardness that adds uniform noise of this width to the last refresh's costs."""
        if not width >= 0:
            raise InputError(f"width must be at least 0, not {width!r}")
        latest, playing = self._latest("hardness_of_noise"), self.participants
        self._cover_newcomers(never_cancel)
        return hardness_of_width(sample_rows(latest.costs.take(playing), self._roster.kinship.take(playing)), width)

    def state_dict(self) -> dict[str, np.ndarray]:
        """Plain arrays, from which a miner made with the same arguments goes on exactly as this one would."""
        state = {
            "counters": np.array([self._seed, self._epochs, self._refreshes, MODES.index(self._mode)], np.uint64),
            "hardness": np.array([self._hardness]),
            "roster": np.stack([self._roster.identities, self._roster.views, self._roster.groups]),
            "waited": self._waited.copy(),
        }
        if self._gathered:
            state["gathered"] = self._gathered.rows.copy()
        if self._refresh:
            state |= self._refresh.state()
        return state

    def load_state_dict(self, state: Mapping[str, Any], checkpoint: CancelCheck | None = None) -> None:
        """A state without its `matrix` has the cost function run again, which must not have learned since."""
        state = {name: as_real_array(array, f"state[{name!r}]").copy() for name, array in state.items()}
        if missing := {"counters", "hardness", "roster", "waited"} - state.keys():
            raise InputError(f"state is not a PairMiner's: it lacks {', '.join(sorted(missing))}")
        if len(state["waited"]) != self._size:
            raise InputError(f"state is for {len(state['waited'])} labels, but this miner has {self._size}")
        if "embeddings" in state and ("members" in state) != callable(self._cost):
            raise InputError("state is from a miner with another kind of cost")
        self._roster, self._waited = Roster(*state["roster"]), state["waited"]
        self._seed, self._epochs, self._refreshes, mode = state["counters"].tolist()
        self.mode, self.hardness = MODES[mode], state["hardness"].item()
        self._gathered = Gathered(state["gathered"]) if "gathered" in state else None
        self._refresh = None
        if "embeddings" in state:
            if "matrix" in state:
                stored: HeadCosts | None = HeadCosts(state["members"], state["matrix"])
            else:
                stored = self._evaluate(state["embeddings"], checkpoint or never_cancel, state.get("members"))
            self._refresh = self._new_refresh(state["embeddings"], stored)
            self._refresh.restore(state)

    def _checked(self, embeddings: Any, rows: int, per: str) -> np.ndarray:
        self._input_device = embeddings.device if is_tensor(embeddings) else None
        return checked_embeddings(embeddings, rows, per, directions=not callable(self._cost))

    def _where(self) -> Any:
        return self._input_device if self._device is None else self._device

    def _evaluate(self, embeddings: np.ndarray, checkpoint: CancelCheck, members: Any = None) -> HeadCosts | None:
        if callable(self._cost):
            members = self.participants if members is None else members
            return evaluate(self._cost, embeddings, members, self._where(), checkpoint)
        return None

    def _cover_newcomers(self, checkpoint: CancelCheck) -> None:
        """New labels can bring in images that a cost function has not been run on."""
        latest = self._refresh
        if (
            latest
            and isinstance(latest.costs, HeadCosts)
            and not np.isin(self.participants, latest.costs.members).all()
        ):
            latest.replace_costs(self._evaluate(latest.embeddings, checkpoint) or latest.costs)

    def _new_refresh(self, embeddings: np.ndarray, stored: HeadCosts | None) -> Refresh:
        costs = stored or EmbeddingCosts(unit_rows(embeddings), str(self._cost), scanning_device(self._where()))
        return Refresh(embeddings, costs, noise_keys(self._seed, self._refreshes, self._size))

    def _latest(self, caller: str) -> Refresh:
        if self._refresh is None:
            raise InputError(f"call refresh with the embeddings before {caller}")
        return self._refresh

    def _pair_costs(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._refresh.costs.pairs(a, b) if self._refresh else np.full(len(a), np.nan, np.float32)
