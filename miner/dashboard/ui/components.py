"""The browser components: a block of clickable HTML, and a plotly chart that keeps its zoom."""

import json
from base64 import b64encode
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import numpy as np
import streamlit as st
from streamlit.components.v1 import declare_component

from miner.dashboard.ui.callbacks import tab_state, uninterrupted
from miner.dashboard.ui.markup import Html

Figure = dict[str, Any]  # plotly's own schema. Its Python classes would take longer to check it than to draw it.
_ASSETS = files("miner.dashboard.ui") / "assets"


@cache
def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def stylesheet() -> str:
    """Every CSS file. The pages' own come after style.css, so that they can override it."""
    names = sorted(file.name for file in _ASSETS.iterdir() if file.name.endswith(".css"))
    return "\n".join(map(asset, sorted(names, key=lambda name: name != "style.css")))


def component(name: str) -> Callable[..., Any]:
    """The component whose script is assets/`name`.js."""
    return st.components.v2.component(f"pair_miner_{name}", js=asset(f"{name}.js"), isolate_styles=False)


def clickable(
    key: str,
    html: Html,
    *,
    width: Literal["stretch", "content"] = "stretch",
    version: int = 0,
    on_value: Callable[[str, int], None] | None = None,
) -> None:
    """Show HTML whose links and `url.field`s work, and which keeps focus and half-typed text when it is redrawn.

    A link or button with a `data_key` also answers to that key. `on_value` hears the value of a pressed
    `markup.action` or of any other changed input, with the `version` that was on the screen.
    """
    key = f"html-{key}"

    @uninterrupted
    def report() -> None:
        if on_value and (given := _trigger(key, "given")):
            on_value(given["value"], given["version"])

    component("clickable")(key=key, data={"html": str(html), "version": version}, width=width, on_given_change=report)


def plot(key: str, figure: Figure, on_event: Callable[[dict[str, Any]], None] | None = None) -> None:
    """Draw a figure, in place of the last one with this key. `st.plotly_chart` would start afresh, and lose the zoom.

    `on_event` hears of {"click": [x, y]}, {"zoom": [x0, x1, y0, y1]} and, for a double click, {"reset": True}.
    """

    @uninterrupted
    def report() -> None:
        if on_event and (event := _trigger(f"plot-{key}", "event")):
            on_event(event)

    # Declaring a folder is Streamlit's way to serve its files: here, the plotly.js that comes with plotly.
    library = declare_component("plotly", path=str(files("plotly") / "package_data"))
    data = {
        "name": key,
        "run": st.query_params.get("run"),
        "figure": json.dumps(figure, default=_typed_array),
        "library": f"component/{library.name}/plotly.min.js",
        "reports": on_event is not None,
    }
    height = figure["layout"]["height"] or "content"
    component("plot")(key=f"plot-{key}", data=data, height=height, on_event_change=report)


def _trigger(key: str, name: str) -> Any:
    """What a component has just reported. None if it left the page before the report came."""
    return tab_state().get(key, {}).get(name)


def _typed_array(values: Any) -> Any:
    array = np.asarray(values)
    if not array.size or not array.ndim:
        return array.tolist()
    encoded = b64encode(array.astype("<f4").tobytes()).decode()
    return {"dtype": "f4", "bdata": encoded, "shape": ",".join(map(str, array.shape))}
