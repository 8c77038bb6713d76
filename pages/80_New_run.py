"""Look at a data set, choose settings and start a run."""

import streamlit as st

from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import page
from miner.dashboard.ui.markup import tag
from miner.dashboard.ui.widgets import caption, empty_state, heading, notice, stats
from miner.dashboard.views import new_run
from miner.data.options import DEMO
from miner.runs.settings import Settings

with page("New run", "Point at your images, check how they were read, and start training."):
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "A folder of identity folders, or a CSV, TSV or xlsx label file, on this machine"
        data = st.text_input("Folder or label file", key="data", placeholder=hint).strip().strip("\"'")
        st.button("Inspect", on_click=new_run.forget_preview, type="primary")
        st.button("Use the demo", on_click=st.session_state.update, kwargs={"data": DEMO})
    with st.expander("How to read it: columns, boxes, views and encounters"):
        options = new_run.setting_inputs(new_run.DATA_OPTIONS)
        read_images = st.checkbox("Open every image now, to find the broken ones")
    if not data:
        empty_state(
            "Where are your images?",
            "Give a folder with one subfolder for each individual, or a label file with a column of image names "
            "and a column of identities. Your files are only read, never changed.",
        )

    findings = st.container()
    heading("Settings")
    options |= new_run.setting_inputs(new_run.MAIN_SETTINGS)
    with st.expander("More settings"):
        options |= new_run.setting_inputs(new_run.OTHER_SETTINGS)
    with explained("Check the settings."):
        settings = Settings(data=data, **options)
        trainable = False
        with findings, explained("This data cannot be read."):
            preview = new_run.preview(settings, read_images=read_images)
            trainable = bool(preview.inspection.planned)
            stats(*new_run.inspection_stats(preview.inspection, settings))
            st.html(preview.samples)
            caption("A sample of the images, cropped as the network will get them.")
            for note in preview.inspection.notes:
                notice("info" if trainable else "error", "", note)
            with st.expander("The full inspection"):
                st.html(tag("pre.pm-log", preview.inspection.to_text()))

        with st.container(horizontal=True, vertical_alignment="bottom"):
            suggestion = new_run.free_name(data)
            name = st.text_input("Run name", key="name", placeholder=suggestion, width=300).strip() or suggestion
            start = st.button("Start training", type="primary", icon=":material/play_arrow:", disabled=not trainable)
        if start:
            with explained("The run did not start."):
                st.switch_page("app.py", query_params={"run": new_run.start_run(name, settings).name})
