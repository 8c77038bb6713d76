"""What a run's weights have been trained on, in it and in the runs that it started from."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from miner.errors import InputError
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images


def training_images(run: Run) -> list[pd.DataFrame]:
    """A table for the run and for each `--init` ancestor that is still there. One that trained no epoch has none."""
    tables, visited = [], set[Path]()
    with suppress(InputError):
        while run.folder not in visited:
            visited.add(run.folder)
            if read_status(run).epochs_done:
                both = pd.concat([read_images(run), read_labelled_images(run)])  # before any verdict, and after
                tables.append(both[(both["role"] == "train") & (both["identity"] != "")])
            if not (init := run.settings_file.exists() and read_settings(run.settings_file).init):
                break
            run = Run.open(init)
    return tables
