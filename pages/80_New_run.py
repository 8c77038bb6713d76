"""Look at a data set, choose settings and start a run."""

from functools import partial

import streamlit as st

from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import page
from miner.dashboard.ui.widgets import empty_state, finding, heading
from miner.dashboard.views import new_run, settings_form
from miner.data.options import DEMO

with page("New run", "Choose your images, check how they were read, and start training."):
    checks = new_run.tab_checks()
    with st.container(key="optional-retry"), explained("This run cannot be retried."):
        new_run.take_up_retry(checks)
    summary = st.container(key="optional-summary")
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        settings_form.path_field("data", "A folder of identity folders, or a label file, on this machine")
        actions.button("Inspect", "inspect", checks.forget, type="primary")
        actions.button("Use the demo", "use-demo", partial(settings_form.set_field, "data", DEMO))
    settings_form.show_open_picker()
    if not settings_form.typed_text("data"):
        with summary:
            finding("No data is chosen yet.")
        empty_state(
            "Where are your images?",
            "Give a folder with one subfolder for each individual, or a label file with a column of image names "
            "and a column of identities. Your files are only read, never changed.",
        )

    preview = st.container(gap="xsmall", key="optional-preview")
    with st.expander("How to read it: columns, boxes, views and encounters"):
        settings_form.show_fields(settings_form.DATA_OPTIONS)
        read_images = st.checkbox(
            "Open every image now, to find broken ones", key="read-images", persist_state="session"
        )
    heading("Settings", "An empty field leaves the choice to the miner, which suits it to your data and device.")
    settings_form.show_fields(settings_form.MAIN_SETTINGS)
    with st.expander("More settings", key="more-settings", on_change="rerun") as more:
        settings_form.show_fields(settings_form.OTHER_SETTINGS, find_devices=bool(more.open))
    with st.container(key="start-bar", gap="xsmall"):
        problems = st.container(key="optional-problems")
        new_run.start_row()

    with problems, explained("Check the settings."):
        settings = settings_form.typed_settings()
        with summary, explained("This data cannot be used."):
            found = checks.preview(settings, read_images=read_images)
            new_run.summary(found)
            with preview:
                new_run.show_preview(found)
        checks.check_network(settings)
