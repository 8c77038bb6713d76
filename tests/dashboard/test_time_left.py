"""The time left that the pages give for the miner's task."""

import time
from dataclasses import replace

from miner.dashboard.queries.time_left import seconds_left
from miner.dashboard.shell.live import state_card
from miner.runs.status import read_status


def test_the_pace_is_that_of_one_unbroken_stretch_of_one_task(run):
    status = replace(read_status(run), uid="paced", state="running", task="Embedding", task_total=2000)

    def left(now, done, **changes):
        return seconds_left(replace(status, task_done=done, **changes), now)

    assert [left(0, 100), left(2, 120), left(10, 200)] == [None, None, 180]
    assert [left(11, 200, state="paused"), left(20, 200, state="paused"), left(21, 200), left(31, 400)] == [
        None
    ] * 3 + [80]
    assert [left(100, 500), left(110, 1000), left(112, 1100, task="Validating")] == [None, 20, None]

    left(time.monotonic() - 10, 0)
    assert "Embedding: 3 min left" in state_card(replace(status, task_done=100))
