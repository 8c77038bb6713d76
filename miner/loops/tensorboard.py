"""A run's scalars and hardest pairs, written where TensorBoard and the trackers that read its files find them."""

import io
from collections.abc import Mapping
from importlib.util import find_spec
from textwrap import indent

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from miner.errors import InputError
from miner.runs.history import read_epochs, read_pairs
from miner.runs.pair_table import named_pairs
from miner.runs.session import Session
from miner.runs.thumbnails import read_thumbnails

PAIRS_SHOWN = 8
_SIDE = 128
_MINING_COLUMNS = ["hardness", "matching_cost", "different_cost", "trained_different_cost", "solve_seconds"]


def require_tensorboard() -> None:
    if not find_spec("tensorboard"):
        raise InputError("--tensorboard needs the tensorboard package: pip install tensorboard")


class TensorBoardLog:
    def __init__(self, session: Session) -> None:
        from torch.utils.tensorboard import SummaryWriter

        self._run, self._writer = session.run, SummaryWriter(str(session.run.tensorboard_folder))
        session.cleanups.callback(self._writer.close)

    def write(self, epoch: int, scalars: Mapping[str, float], images: pd.DataFrame) -> None:
        """Call once the epoch is finished. Epoch 0 has only scores."""
        for name, value in scalars.items():
            self._writer.add_scalar(name, value, epoch)
        if epoch:
            self._write_mining(epoch, images)
        self._writer.flush()

    def _write_mining(self, epoch: int, images: pd.DataFrame) -> None:
        for name, value in read_epochs(self._run).loc[epoch, _MINING_COLUMNS].dropna().items():
            self._writer.add_scalar(f"mining/{name}", value, epoch)
        for kind in ("different", "matching"):
            pairs = read_pairs(self._run, epoch, kind).head(PAIRS_SHOWN)
            table = named_pairs(images, pairs).assign(cost=pairs["cost"]).to_string(index=False)
            # Indented, it is a code block, so that Markdown in a name stays text.
            self._writer.add_text(f"hardest_pairs/{kind}", indent(table, "    "), epoch)
            if (picture := self._picture(pairs)) is not None:
                self._writer.add_image(f"hardest_pairs/{kind}", picture, epoch, dataformats="HWC")

    def _picture(self, pairs: pd.DataFrame) -> np.ndarray | None:
        """A column for each pair. None for items that have no images."""
        thumbnails = read_thumbnails(self._run, [*pairs["a"], *pairs["b"]])
        sheet = Image.new("RGB", (_SIDE * len(pairs), 2 * _SIDE), "white")
        for (row, column), image in np.ndenumerate(pairs[["a", "b"]].to_numpy().T):
            if image in thumbnails:
                cell = Image.open(io.BytesIO(thumbnails[image])).convert("RGB")
                sheet.paste(ImageOps.pad(cell, (_SIDE - 4, _SIDE - 4), color="white"), (column * _SIDE, row * _SIDE))
        return np.asarray(sheet) if thumbnails else None
