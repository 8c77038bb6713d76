"""“Why these two?” in an opened pair."""

import streamlit as st

from miner.dashboard.queries.explanations import WORKER, HeatMaps, request_heat_maps
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions
from miner.dashboard.shell.waiting import show_unfinished
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.markup import Html, tag
from miner.dashboard.ui.pictures import picture
from miner.dashboard.ui.widgets import caption, heading

# A loaded model answers within this, which spares the page a progress bar and a second drawing.
_PATIENCE_SECONDS = 0.6
_HELP = (
    "The heat at a place is how much similarity would be lost if the image were ordinary there. Each map is scaled to "
    "its own hottest place, so even two unlike images have one."
)


def show_explanation(view: RunView, a: int, b: int) -> None:
    """Only after a press, never from an address: loading the model may import the user's own code."""
    status = view.status
    asked, pair = st.session_state.setdefault("asked-why", {}), (status.uid, a, b)

    def ask() -> None:
        asked[pair] = status.epochs_done

    with st.container(horizontal=True, horizontal_alignment="distribute", vertical_alignment="center"):
        heading("Why these two?", _HELP)
        if not status.own_loop and asked.get(pair) != status.epochs_done:
            label = "Update to the present model" if pair in asked else "Show what the model looks at"
            actions.button(label, "why", ask, in_dialog=True, icon=":material/visibility:")
    if status.own_loop:
        kind = "was made from embeddings, so it has no model" if status.audit else "records a loop of your own"
        caption(f"Heat maps need a model that Pair Miner trained. This run {kind}.")
    elif pair in asked:
        job = request_heat_maps(view, a, b, asked[pair])
        if job and job.finished.wait(_PATIENCE_SECONDS) and job.result:
            clickable("why", _pictures(job.result))
        else:
            show_unfinished(WORKER, job, "The heat maps", in_dialog=True)


def _pictures(maps: HeatMaps) -> Html:
    width, height = maps.input_size

    def side(seen: bytes, heat: bytes) -> Html:
        labels = f"The network's input, {width} by {height} pixels", "What makes it like the other"
        shown = zip((seen, heat), labels, strict=True)
        return tag("div.pm-two", (tag("figure", picture(png, label), tag("figcaption", label)) for png, label in shown))

    words = (
        f"Their similarity is {maps.similarity:.3f}, where 1 is the same. Yellow marks what adds most to it: that "
        f"should be on the individual, not on the background. Model: {maps.checkpoint}."
    )
    sides = tag("div.pm-sides", map(side, maps.inputs, maps.heat, strict=True), style=f"--aspect: {width / height:.3f}")
    return tag("div.pm-why", tag("p.pm-caption", words), sides)
