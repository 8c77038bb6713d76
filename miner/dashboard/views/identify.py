"""A user's photos, each beside its likeliest identities."""

from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field

import streamlit as st

from miner.dashboard.queries.identify import Matches, ModelVersion, Photo, match_photos, model_version
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions
from miner.dashboard.ui import url
from miner.dashboard.ui.callbacks import tab_state, uninterrupted
from miner.dashboard.ui.gallery import identity_link
from miner.dashboard.ui.markup import Content, Html, link, tag
from miner.dashboard.ui.pictures import Pictures, picture
from miner.dashboard.ui.widgets import notice, tooltip
from miner.data.words import count_of

MOST_VIEWS = 8
_WAIT_SECONDS = 0.25
_worker = ThreadPoolExecutor(1, thread_name_prefix="pair-miner-identify")  # one model in memory at a time


@dataclass
class Session:
    """One tab's photos and their matches, which outlast a visit to another page."""

    photos: list[Photo] = field(default_factory=list)
    batches: int = 0  # of photos added or cleared, each of which gets a new, empty uploader
    asked: object = None
    model: ModelVersion | None = None
    job: Future[Matches] | None = None

    @uninterrupted
    def add_uploads(self, key: str) -> None:
        if key == self.uploader_key and (uploads := tab_state()[key]):
            self.photos = [*(Photo(upload.name, upload.getvalue()) for upload in uploads), *self.photos]
            self.batches += 1

    def clear(self) -> None:
        self.photos, self.batches = [], self.batches + 1
        url.update(page=None)

    def match_again(self) -> None:
        self.asked = None

    @property
    def uploader_key(self) -> str:
        return f"photos-{self.batches}"

    def matches(self, view: RunView, side: str) -> Matches:
        """While the run trains, a newer model is taken only on request: every epoch would bring another."""
        asked, model = (view.status.uid, self.batches, side), model_version(view)
        if asked != self.asked or (model != self.model and not view.status.active) or not self.job:
            if self.job:
                self.job.cancel()
            self.asked, self.model, self.job = asked, model, _worker.submit(match_photos, view.run, self.photos, side)
        job = self.job
        if not job.done():
            with st.spinner("Matching. The first time for each checkpoint, this embeds all of the run's images."):
                pulse = st.empty()
                while wait([job], _WAIT_SECONDS).not_done:
                    pulse.empty()  # lets Streamlit end this drawing if the user goes elsewhere
        return job.result()


def tab_session() -> Session:
    return st.session_state.setdefault("identify", Session())


def side_switch(view: RunView) -> str:
    """The view that the photos show, for a run that has views. Empty to take it from their names."""
    sides = sorted(set(view.images["view"].unique()) - {""}) if view.has_mined else []
    if not 0 < len(sides) <= MOST_VIEWS:
        return ""
    return url.switch("View in these photos", "side", {"": "From file names"} | {side: side for side in sides})


def show_model_notices(view: RunView, session: Session, matches: Matches) -> None:
    if session.model != model_version(view):
        with st.container(horizontal=True, vertical_alignment="center"):
            notice("advice", "These matches are out of date.", "The run's model or labels have changed since.")
            actions.button("Match again", "match-again", session.match_again, type="primary")
    for warning in matches.report["warnings"]:
        notice("advice", "", warning)


def summary(matches: Matches) -> str:
    table = matches.table
    read = table[table["problem"] == ""]
    photos, known = count_of(len(read), "photo"), int((read["nearest_1"] != "").sum())
    found = (
        f"{known:,} of {photos} matched a known individual."
        if matches.tells_strangers
        else f"This run cannot tell a new individual from a known one, so check the matches of your {photos} by eye."
    )
    unread = f"{count_of(len(table) - len(read), 'file')} could not be read." if len(read) < len(table) else ""
    return f"{found if len(read) else ''} {unread}".strip()


def explanation(matches: Matches) -> Content:
    report, threshold = matches.report, matches.report["threshold"]
    gallery = f"{count_of(report['gallery_images'], 'image')} of {count_of(report['gallery_identities'], 'identity')}"
    if not threshold:
        strangers = "The run has no validation images to learn a threshold for new individuals from."
    elif not matches.tells_strangers:
        strangers = "On the validation images, strangers were about as similar to the known images as true matches."
    else:
        strangers = (
            f"Below {threshold['value']:.2f}, a photo counts as a new individual. On the validation images that lost "
            f"{threshold['false_new_rate']:.0%} of known ones, and gave {threshold['false_match_rate']:.0%} of "
            "strangers a name."
        )
    return (
        f"Each photo is followed by its closest identities among the run's {gallery}, by the {report['checkpoint']} "
        f"checkpoint. A similarity of 1 is the same image. {strangers}",
        threshold and tooltip(threshold["text"]),
    )


def match_rows(view: RunView, matches: Matches, shown: slice) -> Html:
    """Each photo, then the closest image of each of its likeliest identities."""
    images, rows = view.corrected.images, matches.table.iloc[shown].to_dict("records")
    places = [column.removeprefix("nearest_") for column in matches.table if column.startswith("nearest_")]
    named = images[images["path"].isin([row[f"nearest_{place}"] for row in rows for place in places])]
    ids = dict(zip(zip(named["path"], named["identity"], strict=True), named.index, strict=True))
    pictures = Pictures(view, ids.values())

    def candidate(row: dict[str, str], place: str) -> Html | None:
        identity, score, nearest = (row[f"{column}_{place}"] for column in ("identity", "score", "nearest"))
        if not identity or not (nearest or matches.tells_strangers):
            return None
        if not nearest:
            words = "No identity is similar enough." if place == "1" else "The rest are below the threshold."
            return _figure(_words(words), tag("span.pm-name", "New individual"), f"Threshold {float(score):.2f}")
        image = ids.get((nearest, identity))
        shown = _words(nearest) if image is None else link("pm-thumb", pictures.html(image), to={"image": image})
        return _figure(shown, identity_link(identity), f"Similarity {float(score):.2f}")

    def line(row: dict[str, str], thumbnail: bytes | None) -> Html:
        name = tag("span.pm-name", row["image"], title=row["image"])
        if not thumbnail:
            return tag("article.pm-card.pm-unread", name, tag("span", f"Cannot be read: {row['problem']}"))
        photo = _figure(picture(thumbnail, row["image"]), name, "Your photo")
        return tag("article.pm-card.pm-match", photo, (candidate(row, place) for place in places))

    lines = map(line, rows, matches.thumbnails[shown], strict=True)
    return tag("div.pm-matches", lines, style=f"--aspect: {pictures.aspect():.3f}")


def _figure(image: Html, name: Content, detail: str) -> Html:
    return tag("figure", image, tag("figcaption", name, tag("small", detail)))


def _words(text: str) -> Html:
    return tag("span.pm-picture.pm-words", tag("span", text))
