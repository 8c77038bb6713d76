"""The embeddings in two dimensions, with the epoch's pairs as lines."""

import streamlit as st

from miner.dashboard.queries.map import WORKER, finished_map, nearest_map, request_map
from miner.dashboard.shell.page import run_page
from miner.dashboard.shell.waiting import show_unfinished
from miner.dashboard.ui.epochs import epoch_picker
from miner.dashboard.ui.map_canvas import map_canvas
from miner.dashboard.ui.widgets import NothingToShow, caption, finding, tooltip
from miner.dashboard.views import embedding_map, map_selection
from miner.dashboard.views.hardest_pairs import identity_search

with run_page("Map", "Every image as a dot, near those that the model finds alike.", has_epoch_picker=True) as view:
    epoch_picker(view)
    progress = st.container(key="optional-map-progress", gap="xsmall")
    if (drawn := finished_map(view, view.refresh)) is None:
        embedding_map.require_embeddings(view)
        job = request_map(view)
        with progress:
            show_unfinished(WORKER, job, "The map")
        drawn = nearest_map(view)  # so that a miner which outruns the layout still leaves something to look at
    if drawn is None:
        caption("A map is worked out when it is first asked for, apart from training, and is then kept with the run.")
        raise NothingToShow

    with st.container(gap=None):
        finding(embedding_map.summary(view, drawn))
        caption(embedding_map.how_to_read(view, drawn), tooltip(embedding_map.HELP))
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall", key="filters"):
        colouring = embedding_map.choose_colouring(view, drawn)
        pairs = embedding_map.choose_pairs(view)
        name = identity_search(view, resets=("lasso", "page", "pairs_page"))
    selected = map_selection.selected_images(view, name)

    with st.container(horizontal=True, gap="small", key="map-row"):
        with st.container(gap="xsmall"):
            map_canvas(view, drawn, colouring, pairs, selected)
        with st.container(gap="xsmall"):
            embedding_map.refresh_steps(view)
            map_selection.show_images(view, selected)
    if selected is not None:
        map_selection.show_pairs(view, selected)
