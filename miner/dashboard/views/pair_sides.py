"""Two images side by side, each above other images of its identity."""

from collections.abc import Mapping

import numpy as np

from miner.dashboard.queries.run_view import RunView
from miner.dashboard.ui.gallery import image_label, open_pair
from miner.dashboard.ui.markup import Content, Html, link, tag
from miner.dashboard.ui.pictures import Pictures
from miner.data.words import count_of

OTHERS_SHOWN = 8
ROLES = {"val": "validation", "test": "test", "excluded": "excluded", "unused": "not used"}


def pair_sides(view: RunView, a: int, b: int, buttons: Mapping[int, Content]) -> Html:
    """With each image's `buttons` under it. Pressing one of the other images puts it in the pair."""
    others = {
        image: [other for other in images_of(view, view.images.at[image, "identity"]) if other not in (a, b)]
        for image in (a, b)
    }
    pictures = Pictures(view, [a, b, *others[a][:OTHERS_SHOWN], *others[b][:OTHERS_SHOWN]])

    def side(image: int) -> Html:
        row, original = pictures.rows[image], {"image": image}
        swaps = (
            link("pm-thumb", pictures.html(other), to=open_pair(*((other, b) if image == a else (a, other))))
            for other in others[image][:OTHERS_SHOWN]
        )
        role = tag("small.pm-badge", ROLES[row.role]) if row.role in ROLES else None
        album = f"{count_of(len(others[image]), 'other image')} of this identity" if row.identity else ""
        return tag(
            "section",
            link("pm-large", pictures.html(image), to=original, disabled=not row.root),
            image_label(row, role, link("pm-button", "Original", to=original) if row.root else None),
            tag("div.pm-answers", buttons[image]),
            tag("p.pm-caption", album),
            tag("div.pm-strip", swaps),
        )

    return tag("div.pm-sides", side(a), side(b), style=f"--aspect: {pictures.aspect():.3f}")


def images_of(view: RunView, identity: str) -> list[int]:
    return np.flatnonzero(view.images["identity"] == identity).tolist() if identity else []
