"""Choosing the epoch that a page shows."""

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import Html, link, tag
from miner.dashboard.ui.widgets import empty_state


def require_mining(view: RunView) -> None:
    if view.has_mined:
        return
    if view.status.active:
        empty_state("No pairs yet", "The miner is getting ready. This page fills in by itself with the first epoch.")
    empty_state("No pairs", f"This run {view.status.state} before its first epoch. The overview has its events.")


def epoch_picker(view: RunView, *, keys: bool = False) -> None:
    """Follow the newest epoch or pin one, with the arrow keys too if `keys`. Ends the page if nothing is mined yet."""
    require_mining(view)
    note = "not finished" if view.was_cut_short(view.epoch) else ""
    pick_epoch(view.epoch, 1, view.status.epochs_mined, pinned=bool(view.pinned), keys=keys, note=note)


def pick_epoch(epoch: int, first: int, newest: int, *, pinned: bool, keys: bool = False, note: str = "") -> None:
    def step(label: str, to: int, key: str) -> Html:
        return link("pm-button", label, to={"epoch": to}, disabled=not first <= to <= newest, data_key=keys and key)

    slider = url.field(
        "epoch", type="range", min=first, max=newest, value=epoch, disabled=newest <= first, aria_label="Epoch"
    )
    follow = link(
        "pm-toggle",
        "Follow newest",
        to={"epoch": None if pinned else max(epoch, first)},
        role="switch",
        aria_checked="false" if pinned else "true",
    )
    position = tag(
        "span.pm-epoch", "Epoch ", tag("output", str(epoch)), tag("small", f" of {newest}", note and f", {note}")
    )
    steps = step("← Earlier", epoch - 1, "ArrowLeft"), step("Later →", epoch + 1, "ArrowRight")
    clickable("epoch-picker", tag("div.pm-epochs.pm-slider", position, steps, slider, follow))


def pin_badge(view: RunView) -> Html | None:
    """For a page with no picker: says that an epoch is pinned, and lets it go."""
    if not (view.pinned and view.epoch):
        return None
    return tag("span.pm-badge", f"Epoch {view.epoch} is pinned · ", link("pm-name", "Unpin", to={"epoch": None}))
