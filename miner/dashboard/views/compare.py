"""Runs side by side, and the control run that tells whether mining helps."""

from itertools import cycle

import streamlit as st

from miner.dashboard.queries.compare import differing_settings, fork_positions, related_runs, scalar_by
from miner.dashboard.queries.new_run import free_name
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.queries.selection import read_selection
from miner.dashboard.shell import actions
from miner.dashboard.ui import figures, url, wording
from miner.dashboard.ui.callbacks import tab_state
from miner.dashboard.ui.fields import field_label
from miner.dashboard.ui.markup import Content, tag
from miner.dashboard.ui.widgets import Chart, caption, charts, finding, heading, notice, table, tooltip
from miner.runs.forks import fork
from miner.runs.launch import spawn_miner
from miner.runs.run import RunError, runs_folder
from miner.scoring.comparison import NoVerdictYet, compare

AXES = {"epoch": "Epoch", "images": "Images seen", "time": "Minutes"}
SCORES = {
    "precision_at_1": ("Precision@1", "The share of validation images whose nearest image is the same individual."),
    "map_at_r": ("MAP@R", "How near the top all of a validation image's matches rank, not only the first."),
}
_INKS = ("matching", "chosen", "third", "used", "all")
_DASHES = ("solid", "dash", "dot", "dashdot")


def pick_others(view: RunView) -> list[RunView]:
    """The runs to compare with. A first visit starts with this run's forks, or its source."""
    names = [name for name in read_selection(view.run.name).states if name != view.run.name]
    visited = st.session_state.setdefault("compared-runs", set())
    if view.status.uid not in visited and not url.text("with"):
        url.update(**{"with": "/".join(related_runs(view, names))})
    visited.add(view.status.uid)
    chosen = map(read_selection, url.multiselect("Compare with", "with", {name: name for name in names}))
    views = []
    for selection in chosen:
        if not selection.view:
            raise RunError(f"{selection.name} cannot be opened. {selection.problem[1]}")
        views.append(selection.view)
    return views


def fork_button(view: RunView) -> None:
    status = view.status
    # A new key closes the form once it has been sent.
    key = f"fork-{status.uid}-{actions.outcomes().presses['fork']}"
    compared = url.text("with")

    def start() -> str:
        hardness = tab_state()[f"{key}-hardness"]
        name = free_name(f"{view.run.name}-{'random' if hardness is None else f'hardness-{hardness:g}'}")
        spawn_miner(fork(view.run, runs_folder() / name, hardness))
        url.update(**{"with": "/".join(filter(None, [compared, name]))})
        return "The control run has started."

    blocked = "A run from your own loop has no checkpoint to fork." if status.own_loop else None
    with (
        st.popover("Fork a control", icon=":material/call_split:", disabled=bool(blocked), help=blocked, key=key),
        st.form(f"{key}-form", border=False),
    ):
        continues = 0 < status.epochs_done < (status.epochs_planned or 0)
        start_at = "continues from this run's last checkpoint" if continues else "starts from this run's first weights"
        caption(f"A control is a second run with the same data and settings, but other pairs. It {start_at}.")
        st.number_input(
            "Hardness, from 0 to 1",
            value=None,
            step=0.05,
            placeholder="Leave empty for random pairs",
            key=f"{key}-hardness",
        )
        actions.button("Start", "fork", start, submits=True, type="primary")


def show_verdicts(view: RunView, others: list[RunView]) -> None:
    for other in others:
        try:
            comparison = compare(view.run, other.run)
        except NoVerdictYet as reason:
            finding(tag("b", "No verdict yet. "), str(reason), _holdups(view, other))
        except RunError as reason:
            finding(tag("b", "No verdict. "), str(reason))
        else:
            finding(tag("b", comparison.headline()))
            caption(comparison.evidence())


def show_states(views: list[RunView]) -> None:
    def row(view: RunView) -> list[Content]:
        status = view.status
        planned = f" of {status.epochs_planned:,}" if status.epochs_planned else ""
        state = tag(f"span.pm-run.pm-{status.state}", tag("small", status.state.capitalize()))
        scores = (scalar_by(view, name, "epoch") for name in SCORES)
        last = (f"{values.iloc[-1]:.3f}" if len(values) else wording.MISSING for values in scores)
        return [
            view.run.name,
            state,
            f"{status.epochs_done:,}{planned}",
            wording.mining(status.mode, status.hardness),
            *last,
        ]

    scores = ((f"Last {title}", tooltip(meaning)) for title, meaning in SCORES.values())
    mining = "Mining", tooltip("How the run is now set to choose its pairs of different individuals.")
    st.html(table(["Run", "State", "Epochs", mining, *scores], map(row, views)))
    for view in views[1:]:
        if view.status.state == "failed":
            notice("error", f"{view.run.name} failed.", view.status.error)


def show_curves(views: list[RunView], axis: str) -> None:
    forks = fork_positions(views, axis)

    def chart(name: str, title: str, meaning: str) -> Chart:
        styles = zip(views, cycle(_INKS), cycle(_DASHES))
        lines = [figures.line(scalar_by(view, name, axis), view.run.name, ink, dash) for view, ink, dash in styles]
        whole_epochs = {"dtick": 1} if axis == "epoch" and max(view.status.epochs_done for view in views) < 8 else {}
        x = figures.axis(AXES[axis], showgrid=False, showline=True, **whole_epochs)
        figure = figures.figure(
            lines, x, figures.axis(title, hoverformat=".3f"), 280, shapes=list(map(_fork_mark, forks))
        )
        return Chart(f"{name}-{axis}", title, figure, "On the validation images. Higher is better.", meaning)

    charts(*(chart(name, *words) for name, words in SCORES.items()))


def show_settings(views: list[RunView]) -> None:
    heading("Other settings that differ")
    rows = [
        [field_label(name), *(wording.MISSING if value is None else str(value) for value in values)]
        for name, values in differing_settings(views).items()
    ]
    if rows:
        st.html(tag("div.pm-wrapping", table(["Setting", *(view.run.name for view in views)], rows)))
    else:
        caption("These runs record no training settings." if views[0].status.own_loop else "None.")


def _holdups(*views: RunView) -> list[str]:
    """Words on each run that a verdict waits for, and that is not training."""
    fewest = min(view.status.epochs_done for view in views)
    steps = {"finished": "Train more", "stopped": "Resume", "paused": "Resume"}
    return [
        f" {view.run.name} is {view.status.state}: press {steps[view.status.state]} in its sidebar."
        for view in views
        if view.status.epochs_done == fewest and view.status.state in steps and not view.status.own_loop
    ]


def _fork_mark(position: float) -> dict[str, object]:
    muted = figures.colour("muted")
    label = {"text": " Fork", "textangle": 0, "textposition": "start", "xanchor": "left", "yanchor": "bottom"}
    line = {"type": "line", "x0": position, "x1": position, "y0": 0, "y1": 1, "yref": "paper"}
    return line | {"line": {"color": muted, "width": 1, "dash": "dash"}, "label": label}
