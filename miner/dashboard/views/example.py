"""The method on five images, step by step, with the real solver."""

from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

import miner
from miner.dashboard.ui.markup import Html, link, tag

NAMES = "ABCDE"
UPPER_TRIANGLE = (0.2, 0.3, 0.1, 0.15, 0.35, 0.12, 0.37, 0.1, 0.15, 0.08)


@dataclass(frozen=True)
class Step:
    name: str
    text: str
    costs: np.ndarray
    cells: np.ndarray  # each one's state: free, forbidden, used or chosen


@cache
def worked_example() -> list[Step]:
    costs = np.zeros((len(NAMES), len(NAMES)))
    costs[np.triu_indices(len(NAMES), 1)] = UPPER_TRIANGLE
    costs += costs.T
    cells = np.full(costs.shape, "free", "U9")
    steps = []

    def record(name: str, text: str) -> None:
        steps.append(Step(name, text, costs, cells.copy()))

    record(
        "Costs",
        "Five images show five individuals. The model gives each pair a cost, from 0 (they look the same) to 1 "
        "(unlike). A low cost between two individuals is a hard pair, and the model has most to learn from those.",
    )
    np.fill_diagonal(cells, "forbidden")
    fresh = cells.copy()
    nearest = np.where(cells == "free", costs, np.inf).argmin(axis=1)
    hub = np.bincount(nearest).argmax()
    record(
        "Rule out",
        "Two images of the same identity are never a different pair, so those cells are ruled out. Here that is the "
        f"diagonal. If each image now took its cheapest cell, {(nearest == hub).sum()} of the five would take "
        f"{NAMES[hub]}, and training would be mostly about that one image.",
    )
    for epoch in count(1):
        try:
            assignment = miner.assign(np.where(cells == "free", costs, np.inf))
        except miner.Infeasible:
            break
        cells[np.arange(len(NAMES)), assignment.columns] = "chosen"
        pairs = ", ".join(f"{NAMES[a]}→{NAMES[b]}" for a, b in enumerate(assignment.columns))
        record(
            "Solve",
            "This is a linear assignment problem (LAP): take one free cell in every row and every column, at the "
            f"least total. Here that is {pairs}, for {assignment.total:.2f}. Epoch {epoch} trains on these, "
            "and on as many matching pairs.",
        )
        cells[(cells == "chosen") | (cells == "chosen").T] = "used"
        record(
            "Mark as used",
            f"The pairs of epoch {epoch} are used up, in both directions, so that the next epoch gets new ones. "
            f"{(cells == 'free').sum()} cells are still free.",
        )
    record(
        "None left",
        f"Solve {epoch} finds no way to give every row and every column a free cell, so new costs are needed. "
        "With thousands of images this is rare: the costs are out of date long before.",
    )
    cells = fresh
    record(
        "Refresh",
        "The model, which has learned meanwhile, embeds every image again. That gives new costs and frees the "
        "used pairs, and mining starts over. This example has no model, so its costs stay as they were.",
    )
    return steps


def step_html(steps: list[Step], number: int) -> Html:
    """Step `number`, counted from 1, with links to the others."""
    step = steps[number - 1]

    def go(label: str, to: int, **attributes: object) -> Html:
        return link("pm-button", label, to={"step": to}, disabled=not 1 <= to <= len(steps), **attributes)

    def cell(cost: float, state: str) -> Html:
        return tag(f"td.pm-{state}", "" if state == "forbidden" else f"{cost:.2f}")

    rows = (
        tag("tr", tag("th", name), map(cell, step.costs[row], step.cells[row], strict=True))
        for row, name in enumerate(NAMES)
    )
    trail = (go(f"{n}. {other.name}", n, aria_current=n == number and "step") for n, other in enumerate(steps, 1))
    meanings = {"chosen": "Chosen", "used": "Used before", "forbidden": "Same identity"}
    legend = tag("div.pm-legend", (tag(f"span.pm-{kind}", words) for kind, words in meanings.items()))
    turns = go("← Back", number - 1, data_key="ArrowLeft"), go("Next →", number + 1, data_key="ArrowRight")
    return tag(
        "div.pm-example",
        tag("nav.pm-pager", trail),
        tag("div", tag("table", tag("tr", tag("th"), (tag("th", name) for name in NAMES)), rows), legend),
        tag("div", tag("h2", step.name), tag("p", step.text), tag("nav.pm-pager", turns)),
    )
