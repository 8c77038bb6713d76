"""The cost matrix as a heatmap, under a transparent image that marks forbidden, used and chosen cells."""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from miner.dashboard.queries.matrix import Marks, Pooled, Window, colour_range
from miner.dashboard.ui import figures, wording
from miner.dashboard.ui.components import Figure
from miner.dashboard.ui.pictures import data_url

NUMBERED_SIDE = 16
NAMED_SIDE = 32
OVERLAY_PIXELS = 768
# Clear, forbidden, used and chosen, as RGBA. The last three are the legend's colours in style.css, for both themes.
PALETTE = [0, 0, 0, 0, 134, 142, 155, 200, 226, 62, 150, 255, 255, 166, 0, 255]


def matrix_figure(
    pooled: Pooled, window: Window, marks: Marks, layers: list[str], images: pd.DataFrame, selected: np.ndarray
) -> Figure:
    """`layers` says which of the marks to draw, and `selected` is a (row, column) position."""
    least = np.where(np.isnan(pooled.least), marks.chosen_costs, pooled.least)  # a learned cost knows these too
    costs = np.where(np.isinf(least), np.nan, least)
    low, high = colour_range(pooled)
    heatmap: figures.Trace = {
        "type": "heatmap",
        "z": costs,
        **_spacing("x", pooled.columns),
        **_spacing("y", pooled.rows),
        "zmin": low,
        "zmax": high,
        "colorscale": figures.INK_SCALE,
        "reversescale": True,
        "showscale": False,  # the legend has it, which leaves the width to the matrix
        "hovertemplate": f"{'Cost' if pooled.exact else 'Hardest cost here'} %{{z:.3~g}}<extra></extra>",
    }
    x = figures.axis("Partner image", range=[window.left, window.left + window.side], showgrid=False, tickformat=",d")
    y = figures.axis("Image", range=[window.top + window.side, window.top], showgrid=False, tickformat=",d")
    margin = {"l": 62, "r": 16, "t": 6, "b": 44, "autoexpand": False}
    if pooled.exact and window.side <= NAMED_SIDE:
        rows, columns = (images["identity"].take(pooled.order[edges[:-1]]) for edges in (pooled.rows, pooled.columns))
        x |= _ticks(pooled.columns, columns) | {"tickangle": -90}
        y |= _ticks(pooled.rows, rows)
        margin |= {"l": 112, "b": 94}
        heatmap |= {"hovertext": _hovers(least, rows, columns), "hovertemplate": "%{hovertext}<extra></extra>"}
    if pooled.exact and window.side <= NUMBERED_SIDE:
        numbers = [[wording.cost(cost).removeprefix("0") if np.isfinite(cost) else "" for cost in row] for row in costs]
        heatmap |= {"text": numbers, "texttemplate": "%{text}", "textfont": {"size": 11 if window.side < 14 else 10}}
    return figures.figure(
        [heatmap],
        x,
        y,
        None,
        margin=margin,
        showlegend=False,
        uirevision=str(window),  # the server owns the zoom
        images=[_overlay(pooled, marks, layers)],
        shapes=[_ring(selected, window, "surface", 5), _ring(selected, window, "text", 2)],
    )


def _spacing(name: str, edges: np.ndarray) -> dict[str, float]:
    """Blocks differ by a cell or so. Drawn as equal, they are one image, which is many times faster."""
    step = (edges[-1] - edges[0]) / (len(edges) - 1)
    return {f"{name}0": edges[0] + step / 2, f"d{name}": step}


def _ticks(edges: np.ndarray, identities: pd.Series) -> dict[str, Any]:
    labels = [figures.plain(name if len(name) <= 12 else f"…{name[-11:]}") for name in identities]
    return {"tickvals": (edges[:-1] + 0.5).tolist(), "ticktext": labels, "tickfont": {"size": 10}}


def _hovers(costs: np.ndarray, rows: pd.Series, columns: pd.Series) -> list[list[str]]:
    def hover(a: str, b: str, cost: float) -> str:
        value = "Same identity, so never a different pair" if np.isinf(cost) else f"Cost {wording.cost(cost)}"
        return f"{value}<br>Row: {figures.plain(a)}<br>Column: {figures.plain(b)}"

    return [
        [hover(a, b, cost) for b, cost in zip(columns, row, strict=True)] for a, row in zip(rows, costs, strict=True)
    ]


def _overlay(pooled: Pooled, marks: Marks, layers: list[str]) -> dict[str, Any]:
    scale = -(-OVERLAY_PIXELS // max(pooled.least.shape))
    down, across = np.abs(np.mgrid[:scale, :scale] - (scale - 1) / 2)
    from_centre = np.maximum(down, across) / (scale / 2)
    if scale >= 20:  # room for shapes that leave the cell's own colour and number showing
        used_shape, chosen_shape = (np.abs(down - across) < scale / 20) & (from_centre > 0.4), from_centre > 0.8
    else:
        used_shape = chosen_shape = from_centre < 0.8
    shapes = np.stack([np.zeros_like(down), from_centre < 0.97, 2 * used_shape, 3 * chosen_shape]).astype(np.uint8)
    states = [marks.chosen & ("chosen" in layers), marks.used & ("used" in layers), np.isinf(pooled.least)]
    pixels = shapes[np.select(states, [3, 2, 1])].transpose(0, 2, 1, 3).reshape(scale * len(pooled.least), -1)
    image = Image.fromarray(pixels)
    image.putpalette(PALETTE, "RGBA")
    encoded = io.BytesIO()
    image.save(encoded, "PNG", compress_level=1)
    return {
        "source": data_url(encoded.getvalue()),
        "xref": "x",
        "yref": "y",
        "x": pooled.columns[0],
        "y": pooled.rows[0],
        "sizex": pooled.columns[-1] - pooled.columns[0],
        "sizey": pooled.rows[-1] - pooled.rows[0],
        "sizing": "stretch",
    }


def _ring(selected: np.ndarray, window: Window, ink: str, width: int) -> dict[str, Any]:
    row, column = selected + 0.5
    reach = max(0.5, window.side / 70)
    corners = {"x0": column - reach, "x1": column + reach, "y0": row - reach, "y1": row + reach}
    return {"type": "rect", "line": {"color": figures.colour(ink), "width": width}, **corners}
