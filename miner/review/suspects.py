"""A run's likely label errors, likeliest first."""

import pandas as pd

from miner.review.albums import Albums
from miner.review.duplicates import find_duplicates
from miner.review.evidence import gather_evidence
from miner.runs.run import Run
from miner.runs.verdicts import Verdict, read_labelled_images, read_verdicts

KINDS = ("same_identity", "wrong_label", "duplicate", "unknown_image")


def find_suspects(run: Run) -> pd.DataFrame:
    """`kind`, image ids `a` (the suspect) and `b`, and `score`, under the verdicts so far."""
    evidence, images = gather_evidence(run), read_labelled_images(run)
    albums = Albums(images, evidence)
    found = (
        albums.same_identities(),
        Albums(images, gather_evidence(run, early=True)).wrong_labels(),  # before the network learns them by heart
        find_duplicates(run, images, evidence),
        albums.names_for_unknown(),
    )
    suspects = pd.concat([table.assign(kind=kind) for kind, table in zip(KINDS, found, strict=True)])
    ranked = suspects.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return still_open(ranked, images, read_verdicts(run))


def still_open(suspects: pd.DataFrame, images: pd.DataFrame, verdicts: list[Verdict]) -> pd.DataFrame:
    """The suspects that no verdict has settled, each question once. `images` have the verdicts applied."""
    identities, excluded = images["identity"].to_numpy(object), (images["role"] == "excluded").to_numpy()

    def question(kind: str, a: int, b: int) -> tuple[object, ...]:
        if kind == "same_identity":
            return kind, *sorted((identities[a], identities[b]))
        return (kind, *sorted((a, b))) if kind == "duplicate" else ("belongs", a, identities[b])

    # "Different" answers every question about the two images. "Same" leaves nothing to ask of two copies.
    answered = {
        question(kind, *pair)
        for verdict in verdicts
        for kind in {"different": KINDS, "same": ["duplicate"], "move": ["duplicate"], "exclude": []}[verdict.kind]
        for pair in ((verdict.a, verdict.b), (verdict.b, verdict.a))
    }
    moved = {verdict.a for verdict in verdicts if verdict.kind == "move"}
    kept = []
    asked: set[tuple[object, ...]] = set()
    for row, kind, a, b in suspects[["kind", "a", "b"]].itertuples():
        settled = kind != "duplicate" and (identities[a] == identities[b] or (a in moved and kind != "same_identity"))
        # If the two identities are likelier one, that explains the image.
        repeated = question(kind, a, b) in asked or (kind == "wrong_label" and question("same_identity", a, b) in asked)
        if not (settled or repeated or excluded[a] or excluded[b] or question(kind, a, b) in answered):
            asked.add(question(kind, a, b))
            kept.append(row)
    return suspects.loc[kept]
