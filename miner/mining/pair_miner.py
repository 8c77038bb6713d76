"""The method: from labels and embeddings to each epoch's matching and different pairs."""

import time
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from miner.errors import InputError
from miner.mining import dense
from miner.mining.arrays import as_real_array, is_tensor
from miner.mining.assignment import checked_solver
from miner.mining.cancelling import CancelCheck, OverBudget, never_cancel
from miner.mining.costs import METRICS, unit_rows
from miner.mining.embeddings import BatchEmbeddings, checked_embeddings, checked_indices
from miner.mining.hardness import DEFAULT_HARDNESS, checked_hardness, hardness_of_width, noise_keys
from miner.mining.labels import UNKNOWN, encode
from miner.mining.participants import TrainableImages
from miner.mining.random_pairs import different_partners, matching_partners
from miner.mining.refresh import Refresh, sample_rows
from miner.mining.sources import (
    CostFunction,
    EmbeddingCosts,
    PrecomputedCosts,
    check_probabilities,
    check_storable,
    checked_device,
    evaluate,
    ready_costs,
    scanning_device,
    warn_of_similarities,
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
    solver: str  # "auction", "lapjv", "scipy", "approximate" or "random"
    seconds: float
    gap: float  # No assignment's total, noise included, is lower by more than this. Infinite if there is no proof.
    scans: float  # Costs read, divided by m squared.
    sat_out: int  # The surplus of an identity that holds over half of the images.
    fallback: str | None  # Why an epoch in lap mode got random pairs.
    hardness: float  # The miner's, when the epoch was solved.
    source: str  # Of the costs: "pass" for the last refresh's own, or "batches" for those that `update` has renewed.
    random_costs: np.ndarray  # Of about m different pairs drawn at random, from the same source.
    estimated_gap: float | None = None  # Only from the approximate solver: by exact scans of some rows.


class PairMiner:
    """Mines each epoch's pairs by linear assignment. One miner must not be used by two threads at once.

    labels: each image's identity, of any hashable kind. None, NaN and `unknown` mean that it has none.
    hardness: from 0 (random partners) to 1 (the plain optimal assignment).
    cost: "cosine", "l2", or a function from two tensors of embeddings, (r, d) and (c, d), to (r, c) costs.
    cost_is_probability: the function, or a ready matrix, gives one minus the probability of a match.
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
        cost_is_probability: bool = False,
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
        self._cost, self._cost_is_probability = cost, cost_is_probability
        self._unknown, self._device = unknown, checked_device(device)
        self._given = encode(labels, "labels", unknown=unknown)
        identities = self._given.codes
        self._size = size = len(identities)
        none = np.full(size, UNKNOWN, np.int32)
        self._trainable = TrainableImages(
            identities,
            none if views is None else encode(views, "views", length=size).codes,
            none if groups is None else encode(groups, "groups", length=size).codes,
        )
        if callable(cost):
            check_storable(len(self._trainable.participants))
        if solver == "lapjv":
            dense.check_fits(len(self._trainable.participants))
        self._epochs = self._refreshes = self._updates = 0
        self._waited = np.zeros(size, np.int32)  # Epochs since each image last took part.
        self._refresh: Refresh | None = None
        self._gathered: BatchEmbeddings | None = None
        self._input_device: Any = None
        self._forked_from: tuple[object, ...] = ()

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
        """Of the last refresh: "cosine", "l2", "learned" for one minus a match probability, or else "custom"."""
        if callable(self._cost) or (self._refresh and self._refresh.ready):
            return "learned" if self._cost_is_probability else "custom"
        return self._cost

    @property
    def has_costs(self) -> bool:
        return self._refresh is not None

    @property
    def next_epoch_size(self) -> int:
        """How many images the next epoch will have, unless the labels change first. It needs no costs."""
        return len(self._trainable.choose_for_epoch(self._waited, self._epoch_rng()))

    @property
    def refreshes(self) -> int:
        return self._refreshes

    @property
    def participants(self) -> np.ndarray:
        """The positions of the images that can train."""
        return self._trainable.participants

    @property
    def embeddings(self) -> np.ndarray | None:
        """Those of the last refresh, as a read-only (n, d) float32 array. None if it had only costs."""
        return self._refresh.embeddings if self._refresh else None

    def refresh(self, embeddings: Any = None, checkpoint: CancelCheck | None = None, *, costs: Any = None) -> None:
        """Takes new costs, and clears the used pairs.

        They come from (n, d) embeddings or, with no argument, from what `update` gathered. Or `costs` is a ready
        (n, n) matrix of any range, in which low is hard; embeddings given with it are only kept.
        """
        array = None if embeddings is None else self._checked(embeddings, self._size, "label")
        if costs is not None:
            matrix = ready_costs(costs, self._size)
            warn_of_similarities(matrix, self._trainable.identities)
            stored: PrecomputedCosts | None = self._checked_costs(matrix)
        else:
            if array is None and self._gathered:
                array = self._gathered.complete(self._trainable.identities, self.participants)
            if array is None:
                raise InputError("refresh needs embeddings or costs: pass them, or call update first")
            stored = self._evaluate(array, checkpoint or never_cancel)
        self._refreshes += 1
        self._refresh, self._gathered = self._new_refresh(array, stored, ready=costs is not None), None

    def update(self, indices: Any, embeddings: Any) -> None:
        """Keeps a training batch's embeddings of the images `indices`.

        Cosine and L2 costs follow them from the next epoch on, and used pairs stay used. `refresh()` takes them too.
        """
        indices = checked_indices(indices, self._size)
        batch = self._checked(embeddings, len(indices), "index")
        self._gathered = self._gathered or BatchEmbeddings.after(self.embeddings, self._size, batch.shape[1])
        self._gathered.put(indices, batch)
        self._updates += 1

    def relabel(self, labels: Any) -> None:
        """Changes the identities from the next epoch on. Used pairs stay used."""
        identities = encode(labels, "labels", length=self._size, unknown=self._unknown).codes
        self._trainable = TrainableImages(identities, self._trainable.views, self._trainable.groups)

    def next_epoch(self, checkpoint: CancelCheck | None = None) -> EpochPairs:
        """The next epoch's pairs. Raises Infeasible when a refresh is due.

        `checkpoint` is called often, and cancels the solve by raising; the miner is then as it was.
        """
        return self._next_epoch(self._mode, checkpoint or never_cancel)

    def next_epoch_or_random(self, checkpoint: CancelCheck | None = None) -> EpochPairs:
        """As `next_epoch`, but with random pairs until the first refresh."""
        return self._next_epoch(self._mode if self.has_costs else "random", checkpoint or never_cancel)

    def fork(self) -> PairMiner:
        """A copy that shares the costs, for another thread to call `next_epoch` on. That leaves this miner as it is."""
        fork = copy(self)
        fork._refresh, fork._waited, fork._forked_from = copy(self._refresh), self._waited.copy(), self._inputs()
        return fork

    def is_unchanged_since(self, fork: PairMiner) -> bool:
        """Whether this miner would choose the pairs that its `fork` does."""
        return self._inputs() == fork._forked_from

    def adopt(self, fork: PairMiner) -> None:
        """Goes on as if this miner had solved its fork's epochs."""
        if not self.is_unchanged_since(fork):
            raise InputError("adopt needs a fork of this miner as it is now")
        self._epochs, self._waited, self._refresh = fork._epochs, fork._waited, fork._refresh

    def survey(self, checkpoint: CancelCheck | None = None) -> CostSurvey:
        """Pictures, histograms and nearest impostors of the last refresh's costs, in one scan."""
        latest = self._latest("survey")
        self._add_new_participants(checkpoint or never_cancel)
        result, warm = survey(
            latest.costs,
            latest.embeddings,
            self._trainable,
            checkpoint or never_cancel,
            self._solver,
            fit_range=self.metric == "custom",
            for_auction=latest.is_unused and self._mode == "lap" and self._hardness == 1 and self._solver != "lapjv",
        )
        if warm:
            latest.start_from_scan(self.participants, self._trainable.exclusions.take(self.participants), warm)
        return result

    def hardness_of_noise(self, width: float) -> float:
        """The hardness that adds uniform noise of this width to the last refresh's costs."""
        if not width >= 0:
            raise InputError(f"width must be at least 0, not {width!r}")
        latest, active = self._latest("hardness_of_noise"), self.participants
        self._add_new_participants(never_cancel)
        return hardness_of_width(sample_rows(latest.costs.take(active), self._trainable.exclusions.take(active)), width)

    def state_dict(self) -> dict[str, np.ndarray]:
        """Plain arrays, from which a miner made with the same arguments goes on exactly as this one would."""
        state = {
            "counters": np.array([self._seed, self._epochs, self._refreshes, MODES.index(self._mode)], np.uint64),
            "hardness": np.array([self._hardness]),
            "roster": np.stack([self._trainable.identities, self._trainable.views, self._trainable.groups]),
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
        if "embeddings" in state and "ready_matrix" not in state and ("members" in state) != callable(self._cost):
            raise InputError("state is from a miner with another kind of cost")
        self._trainable, self._waited = TrainableImages(*state["roster"]), state["waited"]
        self._seed, self._epochs, self._refreshes, mode = state["counters"].tolist()
        self.mode, self.hardness = MODES[mode], state["hardness"].item()
        self._gathered = BatchEmbeddings(state["gathered"]) if "gathered" in state else None
        self._refresh = None
        if "used" not in state:
            return
        if ready := "ready_matrix" in state:
            stored: PrecomputedCosts | None = PrecomputedCosts(np.arange(self._size), state["ready_matrix"])
        elif "matrix" in state:
            stored = PrecomputedCosts(state["members"], state["matrix"])
        elif "embeddings" in state:
            stored = self._evaluate(state["embeddings"], checkpoint or never_cancel, state.get("members"))
        else:  # A ready matrix was dropped from the state, so a refresh is due.
            return
        self._refresh = self._new_refresh(state.get("embeddings"), stored, ready=ready)
        self._refresh.restore(state)

    def _next_epoch(self, mode: str, check_cancel: CancelCheck) -> EpochPairs:
        started = time.perf_counter()
        self._add_new_participants(check_cancel)
        rng, hardness = self._epoch_rng(), self._hardness
        active = self._trainable.choose_for_epoch(self._waited, rng)
        exclusions = self._trainable.exclusions.take(active)
        matches = active[matching_partners(self._trainable.match_sets[active], rng)]
        renewed = self._renewed_costs()
        solved = fallback = None
        if mode == "lap":
            mine = self._latest("next_epoch").mine
            try:
                solved = mine(active, exclusions, hardness, self._solver, check_cancel, self._time_budget, renewed)
            except OverBudget:
                fallback = f"The solve passed its time budget of {self._time_budget:g} s, so the pairs are random."
        impostors = active[solved.columns if solved else different_partners(exclusions, rng, check_cancel)]
        drawn = rng.permutation(len(active))
        allowed = ~exclusions.forbids(np.arange(len(active)), drawn)
        costs = renewed or (self._refresh.costs if self._refresh else None)
        self._epochs += 1
        self._waited += 1
        self._waited[active] = 0
        return EpochPairs(
            matching=np.column_stack([active, matches]),
            different=np.column_stack([active, impostors]),
            matching_costs=_pair_costs(costs, active, matches),
            different_costs=_pair_costs(costs, active, impostors),
            mode="lap" if solved else "random",
            solver=solved.solver if solved else "random",
            seconds=time.perf_counter() - started,
            gap=solved.gap if solved else np.inf,
            scans=solved.scans if solved else 0.0,
            sat_out=len(self.participants) - len(active),
            fallback=fallback,
            hardness=hardness,
            source="batches" if renewed else "pass",
            random_costs=_pair_costs(costs, active[allowed], active[drawn[allowed]]),
            estimated_gap=solved.estimated_gap if solved else None,
        )

    def _inputs(self) -> tuple[object, ...]:
        """Differs after any change that bears on the next epoch's pairs."""
        return self._trainable, self._refresh, self._epochs, self._updates, self.mode, self.hardness, self.time_budget

    def _renewed_costs(self) -> EmbeddingCosts | None:
        """From the batches since the last refresh. Stored costs take too long to compute every epoch."""
        latest, gathered = self._refresh, self._gathered
        if not (latest and gathered and isinstance(latest.costs, EmbeddingCosts)):
            return None
        if gathered.rows.shape != latest.costs.units.shape:  # Another layer's, so not every image has one yet.
            return None
        return replace(latest.costs, units=unit_rows(gathered.rows))

    def _epoch_rng(self) -> np.random.Generator:
        return np.random.default_rng([self._seed, self._epochs, 0])

    def _checked(self, embeddings: Any, rows: int, per: str) -> np.ndarray:
        self._input_device = embeddings.device if is_tensor(embeddings) else None
        return checked_embeddings(embeddings, rows, per, directions=not callable(self._cost))

    def _cost_device(self) -> Any:
        return self._input_device if self._device is None else self._device

    def _evaluate(
        self, embeddings: np.ndarray, check_cancel: CancelCheck, members: Any = None
    ) -> PrecomputedCosts | None:
        if callable(self._cost):
            members = self.participants if members is None else members
            return self._checked_costs(evaluate(self._cost, embeddings, members, self._cost_device(), check_cancel))
        return None

    def _checked_costs(self, costs: PrecomputedCosts) -> PrecomputedCosts:
        if self._cost_is_probability:
            check_probabilities(costs, self._trainable.exclusions)
        return costs

    def _add_new_participants(self, check_cancel: CancelCheck) -> None:
        """New labels can bring in images that a cost function has not been run on."""
        latest = self._refresh
        if (
            latest
            and latest.embeddings is not None
            and isinstance(latest.costs, PrecomputedCosts)
            and not np.isin(self.participants, latest.costs.members).all()
        ):
            latest.replace_costs(self._evaluate(latest.embeddings, check_cancel) or latest.costs)

    def _new_refresh(self, embeddings: np.ndarray | None, stored: PrecomputedCosts | None, *, ready: bool) -> Refresh:
        keys = noise_keys(self._seed, self._refreshes, self._size)
        if stored:
            return Refresh(embeddings, stored, keys, ready=ready)
        assert embeddings is not None
        costs = EmbeddingCosts(unit_rows(embeddings), str(self._cost), scanning_device(self._cost_device()))
        return Refresh(embeddings, costs, keys, ready=False)

    def _latest(self, caller: str) -> Refresh:
        if self._refresh is None:
            raise InputError(f"call refresh with the embeddings or costs before {caller}")
        return self._refresh


def _pair_costs(costs: EmbeddingCosts | PrecomputedCosts | None, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return costs.pairs(a, b) if costs else np.full(len(a), np.nan, np.float32)
