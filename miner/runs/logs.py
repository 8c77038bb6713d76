"""What a detached miner printed."""

import os

from miner.runs.run import Run

_TAIL_BYTES = 6000


def end_of_log(run: Run) -> str:
    """Empty for a miner in the foreground, which writes to its terminal instead."""
    if not run.log_file.is_file():
        return ""
    with run.log_file.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
        return log.read().decode(errors="replace").strip()
