"""Naming the individuals in new images, from a gallery of labelled ones."""

import numpy as np
import pandas as pd

from miner.data.words import count_of, some_of
from miner.inference.embedding import Embedded
from miner.inference.gallery import Gallery
from miner.progress import Progress
from miner.scoring.ranking import TOP, rank_identities

NEW_INDIVIDUAL = "new_individual"
COLUMNS = [
    "image",
    *(f"{name}_{place + 1}" for place in range(TOP) for name in ("identity", "score", "nearest")),
    "problem",
]


def identify(queries: Embedded, gallery: Gallery, threshold: float | None, progress: Progress) -> pd.DataFrame:
    """A row an image, with `COLUMNS`. An image is offered only gallery images of its own view, where both have one."""
    catalog, codes = queries.catalog, pd.factorize(gallery.table["identity"])[0]
    views = catalog.table["view"].to_numpy(object), gallery.table["view"].to_numpy(object)
    ranking = rank_identities(queries.embeddings, gallery.embeddings, codes, views, progress)
    names, paths = (gallery.table[column].to_numpy(object)[ranking.nearest] for column in ("identity", "path"))
    scores = ranking.scores
    if threshold is not None:
        names, paths, scores = (
            np.column_stack([known, np.full(len(known), new, known.dtype)])
            for known, new in ((names, NEW_INDIVIDUAL), (paths, ""), (scores, threshold))
        )
    order = np.argsort(-scores, axis=1, kind="stable")[:, :TOP]
    names, paths, scores = (np.take_along_axis(part, order, axis=1) for part in (names, paths, scores))
    table = pd.DataFrame({"image": catalog.table["path"].to_numpy()})
    for place in range(TOP):
        filled = np.isfinite(scores[:, place])
        table[f"identity_{place + 1}"] = np.where(filled, names[:, place], "")
        table[f"score_{place + 1}"] = np.where(filled, scores[:, place], np.nan)
        table[f"nearest_{place + 1}"] = np.where(filled, paths[:, place], "")
    unreadable = pd.DataFrame({"image": list(catalog.skipped), "problem": list(catalog.skipped.values())}, dtype=str)
    return pd.concat([table.assign(problem=""), unreadable]).sort_values("image", kind="stable", ignore_index=True)


def view_warnings(queries: pd.DataFrame, gallery: pd.DataFrame) -> list[str]:
    """Says where the views of the two tables do not meet."""
    asked, offered = queries["view"][queries["view"] != ""], set(gallery["view"])
    if len(asked) and offered == {""}:
        return ["The views of the gallery's images are not known, so every view is offered."]
    if "" in offered or not len(alone := asked[~asked.isin(offered)]):
        return []
    return [
        f"Nobody is offered for {count_of(len(alone), 'image')}, as the gallery has no image of the view "
        f"{some_of(alone.unique())}. Its views are: {some_of(sorted(offered))}."
    ]
