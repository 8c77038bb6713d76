"""Market-1501's file names, such as 0002_c1s1_000451_03.jpg, which DukeMTMC and VeRi follow too."""

import pandas as pd

from miner.data.words import count_of

_NAME = r"(?:^|/)(?P<person>-1|\d+)_(?P<camera>c\d+)(?:s\d|_f?\d)[^/]*$"
_NOBODY = ("", "0", "0000", "-1")  # what a folder or a label file calls a distractor or a bad detection


def apply_market_names(table: pd.DataFrame, use_cameras: bool, notes: list[str]) -> bool:
    """Marks distractors and bad detections, and returns whether each image's camera was made its encounter."""
    if not table.path.head(1000).str.contains("_c", regex=False).any():
        return False
    names = table.path.str.extract(_NAME)
    is_nobody = table.identity.isin(_NOBODY)
    distractors, junk = is_nobody & (names.person == "0000"), is_nobody & (names.person == "-1")
    table.loc[distractors | junk, "identity"] = ""
    table.loc[distractors, "scored_as"] = "distractor"
    if distractors.any():
        notes.append(
            "Distractors, which count against a query and are never trained on: "
            f"{count_of(int(distractors.sum()), 'image')} named 0000, as in Market-1501."
        )
    if not use_cameras or 2 * names.camera.count() <= len(table) or names.camera.nunique() < 2:
        return False
    table["encounter"] = names.camera.fillna("")
    notes.append(
        f"The file names give {names.camera.nunique()} cameras, as Market-1501's do, so a match from the same camera "
        "does not count in a score. For another rule, give --encounter."
    )
    return True
