"""“Did mining fix it?” on the hardest pairs page."""

from typing import Any

from miner.dashboard.queries.mining_effect import Effect, read_effect, read_stubborn_pairs
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui import url, wording
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.gallery import grid, pair_card
from miner.dashboard.ui.markup import Html, join, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.dashboard.ui.widgets import pager, tooltip
from miner.data.words import count_of
from miner.mining.costs import METRICS
from miner.runs.run import RunError

STUBBORN_A_PAGE = 6
_COSTS_HELP = "Between typical images of the two identities, at the second refresh kept and at the newest."
_STUBBORN = (
    "two identities that most recent epochs mined together, and that have stayed about as similar as the images of "
    "one individual"
)


def show_mining_effect(view: RunView) -> None:
    """The stubborn pairs are looked for only on request, as that reads many epochs."""
    try:
        effect = read_effect(view)
    except RunError:  # the page itself says that a snapshot is damaged
        return
    if effect is None:
        return
    is_open = bool(url.text("stubborn"))
    toggle = link(
        "pm-button",
        "Hide stubborn pairs" if is_open else "Show stubborn pairs",
        to={"stubborn": None if is_open else 1, "stubborn_page": None},
        aria_expanded=str(is_open).lower(),
    )
    opening = tag("header", tag("p", _sentence(view, effect), tooltip(_help(effect))), toggle)
    clickable("mining-effect", tag("section.pm-effect", opening, _stubborn_list(view) if is_open else None))


def _sentence(view: RunView, effect: Effect) -> Html:
    mined = view.epochs.at[effect.epoch, "mode"] == "lap"
    share, usual = wording.percent(effect.pushed_apart), wording.percent(effect.pushed_apart_at_random)
    question, kind = ("Did mining fix it?", "mined") if mined else ("Did training fix it?", "random")
    too_new = f" No refresh has followed epoch {view.epoch}." * (effect.epoch != view.epoch)
    answer = f" Of epoch {effect.epoch}'s {kind} pairs, {share} were further apart at the next refresh"
    return join(tag("strong", question), too_new, answer, f" ({usual} of other pairs).")


def _help(effect: Effect) -> str:
    before, after = effect.epochs_trained
    return (
        f"A refresh embeds all images again. This compares those before epoch {before + 1} and after epoch {after}. "
        "Training also moves pairs that it never saw, so the other pairs are the same images, paired at random."
    )


def _stubborn_list(view: RunView) -> Html:
    pairs = read_stubborn_pairs(view)
    if pairs.empty:
        return tag("p.pm-caption", f"None so far. A stubborn pair is {_STUBBORN}. It takes three refreshes to tell.")
    shown, links = pager("stubborn_page", len(pairs), STUBBORN_A_PAGE)
    pictures = Pictures(view.corrected, pairs.iloc[shown][["a", "b"]].to_numpy().ravel())

    name = "Cost" if view.status.metric in METRICS else "Cosine cost"

    def card(pair: Any) -> Html:
        costs = tag(
            "span", f"{name} {pair.first:.2f} early on, now ", tag("b", f"{pair.latest:.2f}"), title=_COSTS_HELP
        )
        times = tag("span", f"mined in {pair.epochs} of {count_of(pair.of_epochs, 'epoch')}")
        return pair_card(pictures, pair.a, pair.b, costs, times)

    words = (
        f"{count_of(len(pairs), 'stubborn pair')} in the run so far: {_STUBBORN}. They may be one individual under "
        "two names. Click a pair to give a verdict; Review weighs them too."
    )
    return join(tag("p.pm-caption", words), grid(pictures.aspect(), map(card, pairs.iloc[shown].itertuples())), links)
