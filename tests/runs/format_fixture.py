"""Writes a tiny run of the current format, with its images, for later versions to open.

python -m tests.runs.format_fixture

Run it once for each new format, and never replace the file of a released one.
"""

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from miner.model.network import new_network
from miner.runs.run import FORMAT_VERSION
from miner.runs.settings import read_settings, write_settings
from miner.runs.verdicts import add_verdict
from tests.sample_data import quick_settings, train_here, write_folder

FORMATS = Path(__file__).with_name("formats")

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        images = write_folder(Path(scratch, "images"), identities=6, per_identity=3)
        with patch("miner.training.setup.new_network", partial(new_network, filters=2)):  # small checkpoints
            run = train_here((Path(scratch, "run"), quick_settings(images, epochs=2, val_fraction=0.3)))
        add_verdict(run, "exclude", 0, 1)
        train_here(run, epochs=3)
        write_settings(run.settings_file, replace(read_settings(run.settings_file), data="../images"))
        with run.transaction() as database:
            database.execute("UPDATE images SET root = '/moved'")
            database.commit()
            database.execute("VACUUM")
        print(shutil.make_archive(str(FORMATS / str(FORMAT_VERSION)), "zip", scratch))
