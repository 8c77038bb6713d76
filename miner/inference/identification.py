"""Naming the individuals in new images, from a gallery of labelled ones."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from miner.data.catalog import Catalog
from miner.errors import InputError
from miner.model.trained import Model
from miner.outputs import replacing
from miner.progress import Progress
from miner.runs.settings import read_settings
from miner.runs.status import read_status
from miner.runs.verdicts import read_labelled_images
from miner.scoring.metrics import Protocol, Scorer
from miner.scoring.ranking import TOP, fit_threshold, rank_identities
from miner.training.dataset import check_data_is_there, read_catalogs

NEW_INDIVIDUAL = "new_individual"
# The default share of new individuals is that of unknown images, but curated data has few or none of those.
LEAST_NEW_FRACTION = 0.25


@dataclass(frozen=True)
class Gallery:
    table: pd.DataFrame  # with `path` and `identity`, which is never unknown
    embeddings: np.ndarray


def run_gallery(model: Model, progress: Progress, labels_version: int | None = None) -> Gallery:
    """Every labelled image of the run, in every split, with verdicts applied."""
    images = read_labelled_images(model.run, labels_version)
    usable = ((images["identity"] != "") & (images["role"] != "excluded")).to_numpy()
    return Gallery(images[usable], _kept(model, "gallery", lambda: _run_embeddings(model, images, progress))[usable])


def data_gallery(model: Model, catalog: Catalog, progress: Progress) -> Gallery:
    catalog, embeddings = model.embed(catalog, progress)
    known = (catalog.table["identity"] != "").to_numpy()
    if not known.any():
        raise InputError(f"The gallery in {catalog.root} has no image with an identity.")
    return Gallery(catalog.table[known], embeddings[known])


def validation_threshold(model: Model, new_fraction: float | None, progress: Progress) -> tuple[float, str] | None:
    """The score at which "new individual" ranks, and words on what it rests on. None without validation images."""
    version = read_status(model.run).labels_version
    if new_fraction is None:
        unknown = read_labelled_images(model.run, version)["identity"] == ""
        new_fraction = max(float(unknown.mean()), LEAST_NEW_FRACTION)
    gallery = run_gallery(model, progress, version)
    roles = gallery.table["role"]
    # Test images stay out, so that the threshold is not fitted on them.
    scorer = Scorer(gallery.table, Protocol(np.flatnonzero(roles == "val"), np.flatnonzero(roles != "test"), False))
    if not len(scorer.queries):
        return None

    def rank_validation() -> np.ndarray:
        scores = scorer.score(gallery.embeddings, torch.device("cpu"), progress)
        return np.stack([scores.top_scores, scores.top_is_right])

    top_scores, top_is_right = _kept(model, f"validation-{version}", rank_validation)
    threshold = fit_threshold(top_scores, top_is_right.astype(bool), new_fraction)
    basis = f"{len(scorer.queries):,} validation images of {scorer.identities:,} identities, {new_fraction:.0%} as new"
    return threshold, basis


def identify(
    catalog: Catalog, embeddings: np.ndarray, gallery: Gallery, threshold: float | None, progress: Progress
) -> pd.DataFrame:
    """A row an image: `image`, then `identity_k`, `score_k` and `nearest_k` for k from 1 to 5, and any `problem`."""
    codes = pd.factorize(gallery.table["identity"])[0]
    ranking = rank_identities(embeddings, gallery.embeddings, codes, TOP, progress)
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


def _kept(model: Model, name: str, compute: Callable[[], np.ndarray]) -> np.ndarray:
    """An array that every later query needs too, kept beside the checkpoint."""
    file = model.run.checkpoint_file(model.epoch).with_suffix(f".{name}.npy")
    with suppress(OSError, ValueError, EOFError):
        return np.load(file)
    array = compute()
    with suppress(OSError), replacing(file) as draft:  # the run may be read-only
        np.save(draft, array)
    return array


def _run_embeddings(model: Model, images: pd.DataFrame, progress: Progress) -> np.ndarray:
    settings = read_settings(model.run.settings_file)
    if not all(Path(root).is_dir() for root in images["root"].unique()):  # moved: the settings say where to
        check_data_is_there(model.run, settings)
        roots = [str(catalog.root) for catalog in read_catalogs(settings, progress)]
        images = images.assign(root=np.take(roots, images["from_val"]))
    embeddings = np.empty((len(images), model.network.architecture.dimensions), np.float32)
    for root, rows in images.groupby("root"):
        catalog = Catalog(Path(root), rows.reset_index(drop=True), box_margin=settings.box_margin)
        read, found = model.embed(catalog, progress)
        for path, reason in read.skipped.items():
            raise InputError(f"The run's image {path} in {root} cannot be read ({reason}). Give --gallery instead.")
        embeddings[rows.index] = found
    return embeddings
