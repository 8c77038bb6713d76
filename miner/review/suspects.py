"""A run's likely label errors, likeliest first."""

import numpy as np
import pandas as pd

from miner.review.clusters import Clusters
from miner.review.duplicates import find_duplicates
from miner.review.evidence import gather_evidence, starts_from_whitening
from miner.review.mining_effect import mined_identities
from miner.review.misplaced_images import names_for_unknown, wrong_labels
from miner.review.same_identities import same_identities
from miner.review.scores import LIKELY
from miner.runs.pair_table import named_pairs
from miner.runs.run import Run
from miner.runs.verdicts import Verdict, read_labelled_images, read_verdicts

KINDS = ("same_identity", "wrong_label", "duplicate", "unknown_image")
# A model that puts fewer images than this nearest to their own identity errs more often than labels do.
LEAST_AGREEMENT = 0.8
_WEAK_MODEL_FACTOR = 0.4  # keeps all its scores below LIKELY


def find_suspects(run: Run) -> pd.DataFrame:
    """`kind`, image ids `a` (the suspect) and `b`, `score` and whether it is `likely`, under the verdicts so far.

    `weak_model` is true if the model is too often wrong to make any suspect likely but a copy.
    """
    evidence, images = gather_evidence(run), read_labelled_images(run)
    clusters = Clusters(images, evidence)
    split = same_identities(clusters, mined_identities(run, images)["share"])
    agreement = clusters.agreement
    first = gather_evidence(run, early=True)  # before the network learns wrong labels by heart
    early = clusters if np.array_equal(first.points, evidence.points) else Clusters(images, first)
    for each in {clusters, early}:
        each.whiten()
    found = split, wrong_labels(early), find_duplicates(run, images, evidence), names_for_unknown(clusters)
    suspects = pd.concat([table.assign(kind=kind) for kind, table in zip(KINDS, found, strict=True)], ignore_index=True)
    is_weak = max(agreement, clusters.agreement) < LEAST_AGREEMENT
    if is_weak:
        suspects.loc[suspects["kind"] != "duplicate", "score"] *= _WEAK_MODEL_FACTOR
    ranked = suspects.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    return still_open(ranked.assign(likely=ranked["score"] > LIKELY, weak_model=is_weak), images, read_verdicts(run))


def about_weak_model(run: Run) -> str:
    """Why only copies are likely in a search that found a `weak_model`."""
    subject, advice = "The model", "Train for longer, or use a stronger backbone."
    if starts_from_whitening(run):
        subject = "The head learns every label by heart, so the search uses the backbone from before training. That"
        advice = "A stronger backbone or a larger size may help, but more training will not."
    return (
        f"{subject} puts under {LEAST_AGREEMENT:.0%} of the images nearest to their own identity, so its doubts are "
        f"mostly its own mistakes. Only copies can be called likely. {advice}"
    )


def named_suspects(run: Run, suspects: pd.DataFrame) -> pd.DataFrame:
    """As `pair-miner suspects` prints them: with file names and identities in place of image ids."""
    return suspects[["kind"]].join([named_pairs(read_labelled_images(run), suspects), suspects["score"]])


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
