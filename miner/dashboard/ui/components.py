"""Two small browser components: a block of clickable HTML, and a plotly chart that keeps its zoom."""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
import streamlit as st
from streamlit.components.v1 import declare_component

from miner.dashboard.ui import url
from miner.dashboard.ui.markup import Html

Figure = dict[str, Any]  # plotly's own schema. Its Python classes would take longer to check it than to draw it.


@cache
def asset(name: str) -> str:
    return (files("miner.dashboard.ui") / "assets" / name).read_text(encoding="utf-8")


def clickable(key: str, html: Html) -> None:
    """Show HTML whose `markup.link`s work. One with a `data_key` also answers to that key."""

    def follow() -> None:
        if pressed := st.session_state[key]["press"]:
            url.update(**pressed["to"])
            if pressed["inDialog"]:
                st.rerun()  # the whole page, where Streamlit would redraw only the dialog

    _component("clickable")(key=key, data={"html": html}, on_press_change=follow)


def plot(key: str, figure: Figure, on_event: Callable[[dict[str, Any]], None] | None = None) -> None:
    """Draw a figure, in place of the last one with this key. `st.plotly_chart` would start afresh, and lose the zoom.

    `on_event` hears of {"click": [x, y]}, {"zoom": [x0, x1, y0, y1]} and, for a double click, {"reset": True}.
    """

    def report() -> None:
        if on_event and (event := st.session_state[key]["event"]):
            on_event(event)

    # Declaring a folder is Streamlit's way to serve its files: here, the plotly.js that comes with plotly.
    library = declare_component("plotly", path=str(files("plotly") / "package_data"))
    data = {
        "name": key,
        "run": url.text("run"),
        "figure": json.dumps(figure, default=_typed_array),
        "library": f"component/{library.name}/plotly.min.js",
        "reports": on_event is not None,
    }
    _component("plot")(key=key, data=data, height=figure["layout"]["height"], on_event_change=report)


def _component(name: str) -> Callable[..., Any]:
    script = asset("theme.js") + asset(f"{name}.js")
    return st.components.v2.component(f"pair_miner_{name}", js=script, isolate_styles=False)


def _typed_array(values: Any) -> Any:
    array = np.asarray(values)
    if not array.size or not array.ndim:
        return array.tolist()
    encoded = b64encode(array.astype("<f4").tobytes()).decode()
    return {"dtype": "f4", "bdata": encoded, "shape": ",".join(map(str, array.shape))}
