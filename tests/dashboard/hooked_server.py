"""`pair-miner`, with two hooks for the browser tests.

Actions wait for as long as the runs folder has a file named .hold, and write "held" to it. An address with `?blank`
draws an empty page and forgets the tab's state.
"""

import time

import streamlit as st

from miner.cli import run
from miner.dashboard.shell import page
from miner.dashboard.shell.actions import Outcomes
from miner.runs import launch
from miner.runs.run import runs_folder

attempt, apply_changes = Outcomes.attempt, page.apply_changes


def attempt_when_released(self, action):
    if (hold := runs_folder() / ".hold").exists():
        hold.write_text("held")
    while hold.exists():
        time.sleep(0.01)
    attempt(self, action)


def apply_changes_unless_blank(title):
    if "blank" in st.query_params:
        st.session_state.clear()
        st.html('<p class="blank">Blank</p>')
        st.stop()
    apply_changes(title)


if __name__ == "__main__":
    Outcomes.attempt, page.apply_changes = attempt_when_released, apply_changes_unless_blank
    launch.NICENESS = 0  # or its miners would wait for all the other tests
    run()
