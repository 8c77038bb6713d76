"""Look at a data set, choose settings and start a run."""

from functools import partial

import streamlit as st

from miner.dashboard.shell import actions
from miner.dashboard.shell.errors import explained
from miner.dashboard.shell.page import page
from miner.dashboard.ui import url
from miner.dashboard.ui.widgets import NothingToShow, empty_state, finding, heading
from miner.dashboard.views import new_run, settings_form
from miner.data.options import DEMO

HOW_TO_READ = "How to read the data: columns, boxes, views and encounters"

with page("New run", "Choose your images, check how they were read, and start training."):
    checks = new_run.tab_checks()
    with st.container(key="optional-retry"), explained("This run cannot be retried."):
        new_run.take_up_retry(checks)
        new_run.note_corrected_labels()
    with st.container(horizontal=True, vertical_alignment="bottom"):
        summary = st.container()
        auditing = url.switch("Task", "task", new_run.TASKS) == "audit"
    with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
        settings_form.path_field("data", "A folder of identity folders, or a label file, on this machine")
        if not auditing:
            actions.button("Inspect", "inspect", checks.forget, type="primary")
            actions.button("Use the demo", "use-demo", partial(settings_form.set_field, "data", DEMO))
    settings_form.show_open_picker()
    if auditing:
        with summary:
            finding("An audit finds hard pairs and label errors in embeddings that you have. It trains nothing.")
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            settings_form.path_field("embeddings", "A .npy or .npz file on this machine")
        with st.expander(HOW_TO_READ):
            settings_form.show_fields(settings_form.DATA_OPTIONS)
        new_run.start_audit_row()
        raise NothingToShow
    if not settings_form.typed_text("data"):
        with summary:
            finding("No data is chosen yet.")
        empty_state(
            "Where are your images?",
            "Give a folder with one subfolder for each individual, or a label file with a column of image names "
            "and a column of identities. Your files are only read, never changed.",
        )

    preview = st.container(gap="xsmall", key="optional-preview")
    with st.expander(HOW_TO_READ):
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
        new_run.start_training_row()

    with problems, explained("Check the settings."):
        settings = settings_form.typed_settings()
        with summary, explained("This data cannot be used."):
            found = checks.preview(settings, read_images=read_images)
            new_run.summary(found)
            with preview:
                new_run.show_preview(found)
        checks.check_limit(settings)
        checks.check_network(settings)
