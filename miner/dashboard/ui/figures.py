"""What the charts have in common. Colours are names from style.css, which the browser resolves for its theme."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from miner.dashboard.ui.components import Figure

Trace = dict[str, Any]
# Past this many points a line has no markers, which are most of the time that it takes to draw.
MARKED_POINTS = 40


def colour(name: str) -> str:
    return f"var(--{name})"


# From the page's background to the strongest ink: one hue, so it reads the same with any colour vision.
INK_SCALE = [[step / 4, colour(f"scale-{step}")] for step in range(5)]


def plain(text: str) -> str:
    """Plotly parses some HTML in names, labels and hovers."""
    return escape(text, quote=False)


def axis(title: str, **options: Any) -> dict[str, Any]:
    return {
        "title": {"text": plain(title), "standoff": 8},
        "gridcolor": colour("grid"),
        "linecolor": colour("border"),
        "zeroline": False,
        **options,
    }


def figure(traces: list[Trace], x: dict[str, Any], y: dict[str, Any], height: int | None, **layout: Any) -> Figure:
    """With no `height`, its plotting area is a square that fits the width."""
    clear = "rgba(0,0,0,0)"
    base = {
        "height": height,
        "xaxis": x,
        "yaxis": y,
        # Fixed margins: automatic ones make plotly lay each chart out twice.
        "margin": {"l": 58, "r": 10, "t": 30, "b": 42, "autoexpand": False},
        "font": {"size": 12, "color": colour("muted")},
        "paper_bgcolor": clear,
        "plot_bgcolor": clear,
        "showlegend": True,
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": 1,
            "yanchor": "bottom",
            "traceorder": "normal",
        },
        "hoverlabel": {
            "bgcolor": colour("surface"),
            "bordercolor": colour("border"),
            "font": {"color": colour("text")},
        },
        "modebar": {"bgcolor": clear, "color": colour("border"), "activecolor": colour("muted")},
    }
    return {"data": traces, "layout": base | layout}


def by_epoch(traces: list[Trace], y_title: str, *, height: int = 250, **y_options: Any) -> Figure:
    epochs = np.concatenate([[1], *(trace["x"] for trace in traces)])
    whole_numbers = {"dtick": 1} if np.nanmax(epochs) < 8 else {}
    x = axis("Epoch", showgrid=False, showline=True, spikecolor=colour("border"), spikethickness=-1, **whole_numbers)
    return figure(traces, x, axis(y_title, **{"hoverformat": ".3f"} | y_options), height, hovermode="x unified")


def line(values: pd.Series, name: str, ink: str, dash: str = "solid") -> Trace:
    return {
        "type": "scatter",
        "x": values.index.to_numpy(float),
        "y": values.to_numpy(float),
        "name": plain(name),
        "mode": "lines+markers" if len(values) <= MARKED_POINTS else "lines",
        "line": {"color": colour(ink), "width": 2, "dash": dash},
        "marker": {"color": colour(ink), "size": 5},
    }


def area(x: np.ndarray, y: np.ndarray, ink: str, **options: Any) -> Trace:
    """A closed shape in a pale `ink`, or several with NaN between them."""
    shape = {"type": "scatter", "x": x, "y": y, "mode": "lines", "fill": "toself", "fillcolor": colour(f"{ink}-pale")}
    return shape | {"line": {"width": 0}, "hoverinfo": "skip", "showlegend": False} | options
