"""Identifications in the form of a Kaggle competition's sample_submission.csv."""

from collections.abc import Collection
from pathlib import Path, PurePosixPath

import pandas as pd

from miner.data.columns import IDENTITY_HEADINGS, IMAGE_HEADINGS
from miner.data.sheets import Sheet, read_sheet
from miner.data.words import count_of, identity_named, plain, some_of
from miner.errors import InputError
from miner.inference.identification import NEW_INDIVIDUAL
from miner.scoring.ranking import TOP

_PREDICTION_HEADINGS = ("predictions", "prediction", "predicted", "expected", *IDENTITY_HEADINGS)


class Sample:
    """Its columns may come in any order. Those that are neither the image nor its predictions are copied."""

    def __init__(self, file: Path, paths: Collection[str]) -> None:
        """`paths` are the images that will be identified."""
        self._sheet = sheet = _read(file)
        spellings = _spellings(paths)
        found = sheet.cells.apply(lambda column: column.str.replace("\\", "/").map(spellings))
        # Names of images are matched by their stem too, which a column of row numbers may fit as well.
        self._image_column = max(
            found, key=lambda column: (found[column].dropna().nunique(), plain(sheet.header[column]) in IMAGE_HEADINGS)
        )
        self._paths = found[self._image_column]
        if 2 * self._paths.isna().sum() > len(self._paths):
            lacking = some_of(sheet.cells[self._image_column][self._paths.isna()])
            raise InputError(f"Most images of {file} are not among those given, such as {lacking}.")
        self._prediction_column = self._find_predictions()
        words = (word for cell in sheet.cells[self._prediction_column] for word in cell.split())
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
        predictions = self._paths.map(dict(zip(matches["image"], answers, strict=True))).fillna("")
        table = self._sheet.cells.copy()
        table[self._prediction_column] = predictions.replace("", self._unknown)
        lacking = table[self._image_column][predictions == ""]
        notes = [
            f"Called {self._unknown}, as missing or unreadable: {count_of(len(lacking), 'image')} ({some_of(lacking)})."
        ]
        return table.set_axis(self._sheet.header, axis=1), notes if len(lacking) else []

    def was_filled_as(self, file: Path) -> bool:
        """Whether `file` is an earlier submission: the sample's rows, with several names in each. Labels have one."""
        try:
            theirs, ours = _read(file), self._sheet
        except InputError:
            return False
        return (
            theirs.header == ours.header
            and theirs.cells[self._image_column].tolist() == ours.cells[self._image_column].tolist()
            and theirs.cells[self._prediction_column].str.contains(" ").mean() > 0.5
        )

    def _find_predictions(self) -> int:
        sheet = self._sheet
        others = [column for column in sheet.cells if column != self._image_column]
        if not others:
            raise sheet.missing("column for the predictions", "Give the competition's sample_submission.csv.")

        def evidence(column: int) -> tuple[bool, bool, bool]:
            cells, heading = sheet.cells[column], plain(sheet.header[column])
            says_unknown = any(not identity_named(word) for cell in cells.unique()[:100] for word in cell.split())
            return says_unknown, heading.startswith("predict"), heading in _PREDICTION_HEADINGS and not cells.is_unique

        best = max(map(evidence, others))
        if len(likeliest := [column for column in others if evidence(column) == best]) > 1:
            names = " or ".join(repr(sheet.header[column]) for column in likeliest)
            raise InputError(f"{sheet.path}: the predictions could go in {names}. Name that column predictions.")
        return likeliest[0]


def _read(file: Path) -> Sheet:
    return read_sheet(file, [*IMAGE_HEADINGS, *_PREDICTION_HEADINGS])


def _spellings(paths: Collection[str]) -> dict[str, str]:
    """Each path by itself, and by its file name with and without the ending, where no other image has that."""
    short = [(name, path) for path in set(paths) for name in {PurePosixPath(path).name, PurePosixPath(path).stem}]
    unshared = pd.DataFrame(short, columns=["name", "path"]).drop_duplicates("name", keep=False)
    return dict(zip(unshared["name"], unshared["path"], strict=True)) | {path: path for path in paths}
