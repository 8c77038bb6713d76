"""How each epoch was mined, drawn behind a chart by epoch."""

import numpy as np
import pandas as pd

from miner.dashboard.queries.curves import mining_spans
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure

# About this many characters fit across a chart.
_CHARACTERS_ACROSS = 62
_MOST_OUTLINED = 4


def with_mining(figure: Figure, epochs: pd.DataFrame) -> Figure:
    """The figure with each epoch's mining in the hover, and shaded spans if the mining changed.

    It gains an axis `y2`, from 0 at the bottom to 1 at the top.
    """
    words = list(map(wording.mining, epochs["mode"], epochs["hardness"], strict=True))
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
        labels = _labels(spans, len(epochs))
    over = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
    below_labels = figure["layout"]["yaxis"] | {"domain": [0, 0.9 if labels else 1]}
    return {"data": traces, "layout": figure["layout"] | {"yaxis": below_labels, "yaxis2": over, "annotations": labels}}


def _shading(spans: pd.DataFrame, ink: str) -> figures.Trace:
    """One trace for all the spans of a mode draws far faster than a shape for each."""
    left, right = spans["first"].to_numpy() - 0.5, spans["last"].to_numpy() + 0.5
    x = np.column_stack([left, left, right, right, left * np.nan]).ravel()
    y = np.tile([-1, 2, 2, -1, np.nan], len(spans))
    outline = {"width": 1 if len(spans) <= _MOST_OUTLINED else 0, "color": figures.colour(f"{ink}-pale")}
    fill = figures.colour("lap-span" if ink == "chosen" else "all-pale")
    return figures.area(x, y, ink, yaxis="y2", line=outline, fillcolor=fill)


def _labels(spans: pd.DataFrame, epochs: int) -> list[dict[str, object]]:
    """Centred over their spans. "Random" may stick out of a short one, and nothing overlaps."""
    per_epoch = _CHARACTERS_ACROSS / (epochs + 1)
    placed: dict[float, str] = {}
    for first, last, mode, hardness in spans.sort_values("mode", ascending=False).itertuples(index=False):
        centre, room = (first + last) / 2, per_epoch * (last - first + 1)
        texts = ["Random"] if mode == "random" else [wording.mining(mode, hardness), f"Hardness {hardness:g}"]
        for text in texts:
            is_clear = all(per_epoch * abs(centre - x) > (len(text) + len(other)) / 2 for x, other in placed.items())
            if is_clear and (mode == "random" or len(text) <= room):
                placed[centre] = text
                break
    style = {"showarrow": False, "font": {"color": figures.colour("text"), "size": 11}}
    place = {"xanchor": "center", "y": 0.9, "yref": "paper", "yanchor": "bottom"}
    return [{"text": text, "x": centre, **style, **place} for centre, text in sorted(placed.items())]
