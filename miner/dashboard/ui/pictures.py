"""A run's images as HTML. They travel inside the page, so no URL serves them."""

import io
import math
from base64 import b64encode
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from statistics import median

from PIL import Image

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.markup import Html, link, tag
from miner.data.images import Box, UnreadableImage, open_image, thumbnail_bytes
from miner.mining.arrays import spread_evenly
from miner.names import BOX_COLUMNS
from miner.runs.thumbnails import original_file, read_thumbnails

ORIGINAL_SIDE = 3000
_MEASURED = 15

_aspects: dict[str, float] = {}  # by run


class Pictures:
    """The thumbnails of some of a run's images, with their names."""

    def __init__(self, view: RunView, images: Iterable[int]) -> None:
        self._view = view
        wanted = sorted({int(image) for image in images})
        self.rows = dict(zip(wanted, view.images.take(wanted).itertuples(), strict=True))
        self._thumbnails = read_thumbnails(view.run, wanted)
        for image, row in self.rows.items():
            if image not in self._thumbnails and row.root:  # a user's own loop stores thumbnails only as needed
                box = tuple(getattr(row, corner) for corner in BOX_COLUMNS)
                if made := _from_file(Path(row.root, row.path), None if math.isnan(box[0]) else box):
                    self._thumbnails[image] = made

    def html(self, image: int) -> Html:
        row = self.rows[image]
        if image in self._thumbnails:
            return picture(self._thumbnails[image], row.path)
        return tag("span.pm-picture.pm-words", tag("span", f"No image: {row.path}" if row.root else row.path))

    def link_to_original(self, image: int) -> Html:
        return link("pm-thumb", self.html(image), to={"image": image}, disabled=not self.rows[image].root)

    def aspect(self) -> float:
        """Of frames that suit the whole run, so that paging does not change the layout."""
        uid = self._view.status.uid
        if uid not in _aspects:
            sample = read_thumbnails(self._view.run, spread_evenly(len(self._view.images), _MEASURED))
            _aspects[uid] = typical_aspect(list((self._thumbnails if len(sample) < 3 else sample).values()))
        return _aspects[uid]


def picture(encoded: bytes, name: str) -> Html:
    return tag("img.pm-picture", src=data_url(encoded), alt=name, title=name)


def data_url(encoded: bytes) -> str:
    return f"data:image/{'png' if encoded[1:4] == b'PNG' else 'jpeg'};base64,{b64encode(encoded).decode()}"


def typical_aspect(thumbnails: list[bytes]) -> float:
    """Width over height for frames that suit these thumbnails."""
    sizes = [Image.open(io.BytesIO(thumbnail)).size for thumbnail in thumbnails[:_MEASURED]]
    aspect = median(width / height for width, height in sizes) if sizes else 2
    return min((2 / 3, 1, 3 / 2, 2), key=lambda frame: max(frame / aspect, aspect / frame))


def read_original(view: RunView, image: int) -> tuple[Html, str]:
    """The whole file in a form that a browser shows, and a line that describes it."""
    file = original_file(view.run, image)
    original = open_image(file)
    description = f"{file}, {original.width:,} by {original.height:,} pixels"
    original.thumbnail((ORIGINAL_SIDE, ORIGINAL_SIDE))
    encoded = io.BytesIO()
    original.save(encoded, "JPEG", quality=92)
    return tag("img.pm-original", src=data_url(encoded.getvalue()), alt=file.name), description


@lru_cache(maxsize=512)
def _from_file(file: Path, box: Box | None) -> bytes | None:
    try:
        return thumbnail_bytes(file, box)
    except UnreadableImage:
        return None
