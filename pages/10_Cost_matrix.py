"""The cost matrix of any epoch, from an overview down to single cells."""

from functools import partial

import streamlit as st

from miner.dashboard.queries import matrix
from miner.dashboard.shell.page import run_page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable, plot
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.widgets import caption, finding
from miner.dashboard.views import matrix_panel
from miner.dashboard.views.matrix_figure import matrix_figure
from miner.dashboard.views.missing import explain_missing_snapshot

with run_page("Cost matrix", "Every image against every other. A low cost means alike.", has_epoch_picker=True) as view:
    epoch_picker(view, keys=True)
    costs = view.costs or explain_missing_snapshot(view)
    finding(matrix_panel.summary(view, costs))

    ordering, marking = url.choice("order", matrix_panel.ORDERS), url.choice("marks", matrix_panel.MARKS)
    pin = matrix_panel.pin_for_zoom(view, ordering)
    size = len(matrix.order_of(costs, ordering))
    window = matrix_panel.window_in_url(size)
    pooled = matrix.pool(costs, ordering, window)
    marks, layers = matrix.read_marks(view, pooled), matrix_panel.marks_shown(marking, window)
    clicked = matrix_panel.cell_in_url(len(view.images))
    cell = clicked or matrix.hardest_cell(costs, pooled)
    selected = matrix.positions_of(pooled.order, len(view.images))[list(cell)]

    picture, side = st.columns([64, 36], gap="small")
    with picture, st.container(gap="xsmall"):
        caption(matrix_panel.how_to_read(view, costs, pooled, marks, layers, pin))
        st.html(matrix_panel.legend(view, pooled, marks, layers, marking))
        figure = matrix_figure(pooled, window, marks, layers, view.images, selected)
        plot("matrix", figure, partial(matrix_panel.follow_event, costs, pooled, pin))
    with side, st.container(gap="xsmall"):
        clickable("zoom", matrix_panel.zoom_links(window, size, selected, pin))
        url.switch("Order", "order", matrix_panel.ORDERS, resets=("window",))
        url.switch("Marks", "marks", matrix_panel.MARKS)
        clickable("cell", matrix_panel.cell_panel(view, cell, selected, size, pin, clicked=bool(clicked)))
