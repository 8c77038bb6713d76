"""`pair-miner`, whose actions wait for as long as the runs folder has a file named .hold, and write "held" to it."""

import time

from miner.cli import run
from miner.dashboard.shell.actions import Outcomes
from miner.runs.run import runs_folder

attempt = Outcomes.attempt


def attempt_when_released(self, action):
    if (hold := runs_folder() / ".hold").exists():
        hold.write_text("held")
    while hold.exists():
        time.sleep(0.01)
    attempt(self, action)


if __name__ == "__main__":
    Outcomes.attempt = attempt_when_released
    run()
