"""Matching a user's photos. The model runs in a command of its own, as the dashboard never loads torch."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.gallery import identity_link
from miner.dashboard.ui.markup import Html, tag
from miner.dashboard.ui.pictures import Pictures, picture
from miner.data.images import thumbnail_bytes
from miner.errors import InputError
from miner.runs.launch import COMMAND, COMMAND_FOLDER
from miner.spreadsheets import unguarded

MOST_PHOTOS = 200


@dataclass(frozen=True)
class Matches:
    table: pd.DataFrame  # as `pair-miner identify` writes it
    thumbnails: list[bytes | None]
    notes: str


def match_photos(view: RunView, photos: list[tuple[str, bytes]]) -> Matches:
    if len(photos) > MOST_PHOTOS:
        raise InputError(f"This page takes {MOST_PHOTOS} photos at a time. For more, use `pair-miner identify`.")
    with tempfile.TemporaryDirectory() as scratch:
        folder, result = Path(scratch, "photos"), Path(scratch, "matches.csv")
        folder.mkdir()
        # Images are read by their content, so the user's file names need never reach the disk.
        files = [folder / f"{number:04d}.jpg" for number in range(len(photos))]
        for file, (_, content) in zip(files, photos, strict=True):
            file.write_bytes(content)
        arguments = [*COMMAND, "identify", str(view.run.folder), str(folder), "-o", str(result)]
        job = subprocess.run(arguments, cwd=COMMAND_FOLDER, capture_output=True, encoding="utf-8", errors="replace")
        said = job.stderr.strip().splitlines()
        if job.returncode:
            raise InputError(said[-1].removeprefix("pair-miner: ") if said else "The model's process was killed.")
        table = unguarded(pd.read_csv(result, dtype=str, keep_default_na=False))
        thumbnails = [
            None if problem else thumbnail_bytes(file) for file, problem in zip(files, table["problem"], strict=True)
        ]
    return Matches(table.assign(image=[name for name, _ in photos]), thumbnails, " ".join(said[-2:]))


def match_rows(view: RunView, matches: Matches, shown: slice) -> Html:
    """Each photo, then the nearest gallery image of each of its five likeliest identities."""
    images, rows = view.corrected.images, matches.table.iloc[shown].to_dict("records")
    places = [column.removeprefix("nearest_") for column in matches.table if column.startswith("nearest_")]
    named = images[images["path"].isin([row[f"nearest_{place}"] for row in rows for place in places])]
    ids = dict(zip(zip(named["path"], named["identity"], strict=True), named.index, strict=True))
    pictures = Pictures(view, ids.values())

    def candidate(row: dict[str, str], place: str) -> Html | None:
        identity, score = row[f"identity_{place}"], row[f"score_{place}"]
        if not identity:
            return None
        image = ids.get((row[f"nearest_{place}"], identity))
        words = "Nobody in the gallery" if not row[f"nearest_{place}"] else row[f"nearest_{place}"]
        shown = tag("span.pm-picture.pm-words", tag("span", words)) if image is None else pictures.html(image)
        name = identity_link(identity) if row[f"nearest_{place}"] else tag("span.pm-name", "New individual")
        return tag("figure", shown, tag("figcaption", name, tag("b", f"{float(score):.2f}")))

    def line(row: dict[str, str], thumbnail: bytes | None) -> Html:
        photo = picture(thumbnail, row["image"]) if thumbnail else tag("span.pm-picture.pm-words", row["problem"])
        query = tag("figure", photo, tag("figcaption", tag("span.pm-name", row["image"])))
        return tag("article.pm-card.pm-match", query, (candidate(row, place) for place in places))

    lines = map(line, rows, matches.thumbnails[shown])
    return tag("div.pm-matches", lines, style=f"--aspect: {pictures.aspect():.3f}")
