"""How each epoch was mined, drawn behind a chart by epoch."""

from typing import Any

import numpy as np
import pandas as pd

from miner.dashboard.queries.curves import mining_spans
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure

# About this many characters fit across a chart. A span has a label only if the label fits above it.
_CHARACTERS_ACROSS = 62


def with_mining(figure: Figure, epochs: pd.DataFrame) -> Figure:
    """The figure with each epoch's mining in the hover, and shaded spans if the mining changed.

    It gains an axis `y2`, from 0 at the bottom to 1 at the top.
    """
    words = list(map(wording.mining, epochs["mode"], epochs["hardness"]))
    hover = {
        "type": "scatter",
        "x": epochs.index.to_numpy(float),
        "y": np.zeros(len(epochs)),
        "yaxis": "y2",
        "mode": "lines",
        "line": {"width": 0},
        "text": words,
        "hovertemplate": "Mining: %{text}<extra></extra>",
        "showlegend": False,
    }
    traces, labels = [*figure["data"], hover], []
    if len(spans := mining_spans(epochs)) > 1:
        traces += [_shading(spans[spans["mode"] == mode], ink) for mode, ink in (("lap", "chosen"), ("random", "all"))]
        labels = [label for span in spans.itertuples() if (label := _label(span, len(epochs)))]
    over = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    below_labels = figure["layout"]["yaxis"] | {"domain": [0, 0.9 if labels else 1]}
    return {"data": traces, "layout": figure["layout"] | {"yaxis": below_labels, "yaxis2": over, "annotations": labels}}


def _shading(spans: pd.DataFrame, ink: str) -> figures.Trace:
    """One trace for all the spans of a mode draws far faster than a shape for each."""
    left, right = spans["first"].to_numpy() - 0.5, spans["last"].to_numpy() + 0.5
    x = np.column_stack([left, left, right, right, left * np.nan]).ravel()
    y = np.tile([-1, 2, 2, -1, np.nan], len(spans))
    outline = {"width": 1, "color": figures.colour(f"{ink}-pale")}
    fill = figures.colour("lap-span" if ink == "chosen" else "all-pale")
    return figures.area(x, y, ink, yaxis="y2", line=outline, fillcolor=fill)


def _label(span: Any, epochs: int) -> dict[str, object] | None:
    first, last, mode, hardness = span.first, span.last, span.mode, span.hardness
    room = _CHARACTERS_ACROSS * (last - first + 1) / (epochs + 1)
    choices = (wording.mining(mode, hardness), *([f"Hardness {hardness:g}"] if mode == "lap" else []))
    if (text := next((text for text in choices if len(text) <= room), None)) is None:
        return None
    place = {"x": (first + last) / 2, "xanchor": "center", "y": 0.9, "yref": "paper", "yanchor": "bottom"}
    return {"text": text, "showarrow": False, "font": {"color": figures.colour("text"), "size": 11}, **place}
