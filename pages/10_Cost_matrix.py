"""The cost matrix of any epoch, from an overview down to single cells."""

from functools import partial

import streamlit as st

from miner.dashboard.queries import matrix
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable, plot
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import caption
from miner.dashboard.views import matrix_panel
from miner.dashboard.views.matrix_figure import matrix_figure
from miner.dashboard.views.missing import explain_missing_snapshot

MARKS = {"both": "All marks", "chosen": "Chosen", "used": "Used", "none": "None"}

with run_page("Cost matrix", "Every image against every other, as the solver saw them.") as view:
    epoch_picker(view)
    costs = view.costs or explain_missing_snapshot(view)
    ordering, shown = url.choice("order", matrix.ORDERS), url.choice("marks", MARKS)
    size = len(matrix.order_of(costs, ordering))
    window = matrix_panel.window_in_url(size)
    pooled = matrix.pool(costs, ordering, window)
    marks = matrix.read_marks(view, pooled)
    clicked = matrix_panel.cell_in_url(len(view.images))
    cell = clicked or matrix.hardest_cell(costs, pooled)
    selected = matrix.positions_of(pooled.order, len(view.images))[list(cell)]

    picture, side = st.columns([66, 34], gap="small")
    with picture, st.container(gap="xsmall"):
        with st.container(horizontal=True, horizontal_alignment="distribute"):
            url.switch("Order", "order", matrix.ORDERS, resets=("window",))
            url.switch("Marks", "marks", MARKS)
        layers = ["chosen", "used"] if shown == "both" else [shown]
        figure = matrix_figure(pooled, window, marks, layers, view.images, selected)
        plot("matrix", figure, partial(matrix_panel.follow_event, costs, pooled))
        st.html(matrix_panel.legend(view, marks))
        caption(matrix_panel.how_to_read(costs, pooled, marks))
    with side:
        title = "Selected cell" if clicked else "Hardest cell in view"
        panel = tag(
            "div.pm-side",
            matrix_panel.zoom_links(window, size, selected),
            matrix_panel.cell_panel(view, title, cell, selected, size),
            matrix_panel.refresh_steps(view),
        )
        clickable("cell", panel)
