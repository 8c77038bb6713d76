"""Identifications in the form of a Kaggle competition's sample_submission.csv."""

import posixpath
from pathlib import Path

import pandas as pd

from miner.data.columns import IDENTITY_HEADINGS, IMAGE_HEADINGS
from miner.data.sheets import read_sheet
from miner.data.words import count_of, identity_named, some_of
from miner.errors import InputError
from miner.inference.identification import NEW_INDIVIDUAL
from miner.scoring.ranking import TOP


class Sample:
    def __init__(self, file: Path) -> None:
        sheet = read_sheet(file, [*IMAGE_HEADINGS, *IDENTITY_HEADINGS, "predictions"])
        if len(sheet.header) != 2:
            raise InputError(f"{file} must have two columns, the image and its predictions, not {len(sheet.header)}.")
        self._file, self._header, self._images = file, sheet.header, sheet.cells[0]
        words = (word for cell in sheet.cells[1] for word in cell.split())
        self._unknown = next((word for word in words if not identity_named(word)), NEW_INDIVIDUAL)

    def fill(self, matches: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        """The sample's rows with `identify`'s answers, and notes. An image with no answer is called unknown."""
        names = (
            matches[[f"identity_{place + 1}" for place in range(TOP)]].fillna("").replace(NEW_INDIVIDUAL, self._unknown)
        )
        if spaced := [name for name in pd.unique(names.to_numpy().ravel()) if len(name.split()) > 1]:
            raise InputError(
                f"A submission separates identities by spaces, so they cannot hold any: {some_of(spaced)}."
            )
        answers = [" ".join(filter(None, row)) for row in names.itertuples(index=False)]
        by_name = dict(zip(map(posixpath.basename, matches["image"]), answers, strict=True))
        predictions = self._images.map(by_name | dict(zip(matches["image"], answers, strict=True))).fillna("")
        lacking = self._images[predictions == ""]
        if 2 * len(lacking) > len(predictions):
            raise InputError(f"Most images of {self._file} are not among those given, such as {some_of(lacking)}.")
        notes = [
            f"Called {self._unknown}, as missing or unreadable: {count_of(len(lacking), 'image')} ({some_of(lacking)})."
        ]
        table = pd.concat([self._images, predictions.replace("", self._unknown)], axis=1, keys=self._header)
        return table, notes if len(lacking) else []
