"""Advice on steering, given only when a run's own numbers call for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd
import streamlit as st

from miner.dashboard.queries.benefit import judge_mining
from miner.dashboard.queries.curves import is_improving
from miner.dashboard.queries.drift import read_drift
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.timing import stage_seconds
from miner.dashboard.shell.controls import command_button
from miner.dashboard.shell.errors import explained
from miner.dashboard.ui import wording
from miner.dashboard.ui.widgets import finding, notice, tooltip

# A condition must hold for this many epochs running, so that one odd epoch gives no advice.
EVIDENCE_EPOCHS = 3
STALE_LEAD_LOST = 0.5
LEAST_LEAD = 0.02
SATURATED = 0.95
SOLVER_SHARE = 0.5
HARDNESS_STEP = 0.25


@dataclass(frozen=True)
class Advice:
    title: str
    sentence: str
    button: str
    command: str
    value: float | None = None


def advise(view: RunView) -> list[Advice]:
    """From the latest epochs, if they were mined as the run is set now: advice that was taken goes away."""
    recent = view.finished_epochs.tail(EVIDENCE_EPOCHS)
    if view.status.mode != "lap" or _mined_as_now(view, recent).sum() < EVIDENCE_EPOCHS:
        return []
    return [advice for rule in RULES if (advice := rule(view, recent))]


def show_advice(view: RunView) -> None:
    for advice in advise(view) if view.status.active else []:
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            notice("advice", advice.title, advice.sentence)
            command_button(view, advice.button, advice.command, advice.value, key=advice.title, type="primary")


def show_benefit(view: RunView) -> None:
    with explained():
        if judgement := judge_mining(replace(view, pinned=None)):
            finding(judgement.sentence, tooltip(judgement.evidence))


def stale_costs(view: RunView, recent: pd.DataFrame) -> Advice | None:
    if view.status.refresh_requested or (recent["refresh"] != view.status.refreshes).any():
        return None
    if recent["source"].iloc[-1] == "batches":  # the costs are renewed every epoch
        return None
    # Against the first epoch on these costs, not the costs as mined, which augmentation alone would move away from.
    same_costs = view.finished_epochs[view.finished_epochs["refresh"] == view.status.refreshes]
    trained = same_costs.loc[_mined_as_now(view, same_costs), "trained_different_cost"]
    first, last = trained.iloc[0], recent["trained_different_cost"].mean()
    random = read_drift(view, recent).random_cost().iloc[-1]
    if not (random - first > LEAST_LEAD and last - first > STALE_LEAD_LOST * (random - first)):
        return None
    sentence = (
        f"After {len(same_costs)} epochs without a refresh, mined pairs cost {wording.cost(last)} when "
        f"trained on, up from {wording.cost(first)}, and a random pair {wording.cost(random)}."
    )
    return Advice("Costs are stale.", sentence, "Recompute costs", "refresh")


def saturated(view: RunView, recent: pd.DataFrame) -> Advice | None:
    if not (recent["saturation"] >= SATURATED).all():
        return None
    mined, random = (wording.percent(recent[column].iloc[-1]) for column in ("saturation", "random_saturation"))
    sentence = f"The model already finds {mined} of the mined pairs easy, and {random} of random ones."
    return Advice("Mining adds little.", sentence, "Switch to random", "random")


def slow_solver(view: RunView, recent: pd.DataFrame) -> Advice | None:
    totals = stage_seconds(recent).sum(axis=1)
    if not (recent["solve_seconds"] > SOLVER_SHARE * totals).all():
        return None
    solving, total = recent["solve_seconds"].mean(), totals.mean()
    sentence = (
        f"Solving takes {wording.duration(solving)} of each {wording.duration(total)} epoch, "
        f"or {wording.percent(solving / total)}."
    )
    return Advice("The solver is the bottleneck.", sentence, "Switch to random", "random")


def too_hard(view: RunView, recent: pd.DataFrame) -> Advice | None:
    different, matching = recent["trained_different_cost"], recent["trained_matching_cost"]
    lower = round(view.status.hardness - HARDNESS_STEP, 2)
    if lower < HARDNESS_STEP or not (different < matching).all() or is_improving(view, EVIDENCE_EPOCHS):
        return None
    sentence = (
        f"For {EVIDENCE_EPOCHS} epochs the mined impostors have looked more alike than true matches do: "
        f"they cost {wording.cost(different.mean())} when trained on, against {wording.cost(matching.mean())}. "
        "The model has stopped improving."
    )
    return Advice("Pairs are too hard.", sentence, f"Lower hardness to {lower:g}", "hardness", lower)


def _mined_as_now(view: RunView, epochs: pd.DataFrame) -> pd.Series:
    return (epochs["mode"] == "lap") & (epochs["hardness"] == view.status.hardness)


RULES: tuple[Callable[[RunView, pd.DataFrame], Advice | None], ...] = (stale_costs, saturated, slow_solver, too_hard)
