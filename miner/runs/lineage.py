"""The images that a run's weights were trained on, also in the runs that it started from."""

from contextlib import suppress

import pandas as pd

from miner.errors import InputError
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images


def training_images(run: Run) -> pd.DataFrame:
    """Those that train before any verdict, and then those that do after, so most come twice."""
    both = pd.concat([read_images(run), read_labelled_images(run)], ignore_index=True)
    return both[(both["role"] == "train") & (both["identity"] != "")]


def inherited_training_images(init: str | None) -> list[pd.DataFrame]:
    """Those of the --init run, and of the runs that it started from as far as they are still there."""
    tables, visited = [], set()
    with suppress(InputError):
        while init and init not in visited:
            visited.add(init)
            run = Run.open(init)
            if read_status(run).epochs_done:
                tables.append(training_images(run))
            init = read_settings(run.settings_file).init
    return tables
