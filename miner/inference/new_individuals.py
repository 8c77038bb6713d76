"""The score at which `identify` ranks "new individual", and how far it can be trusted."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from miner.inference.gallery import Gallery
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.files import read_cached, write_cached
from miner.runs.verdicts import read_labelled_images
from miner.scoring.metrics import Scorer
from miner.scoring.protocols import Protocol
from miner.scoring.thresholds import error_rates, fit_threshold

# The default share of new individuals is that of unknown images, but curated data has few or none of those.
LEAST_NEW_FRACTION = 0.25


@dataclass(frozen=True)
class Threshold:
    value: float
    text: str  # all of the rest, in words
    basis: str = ""  # the validation images that the rates were measured on
    false_new_rate: float | None = None
    false_match_rate: float | None = None
    separates: bool | None = None  # whether it tells known individuals from strangers clearly better than guessing


@dataclass(frozen=True)
class ValidationRanking:
    """The likeliest identities of a run's validation images, as `miner.scoring.thresholds` takes them."""

    scores: np.ndarray
    right: np.ndarray
    basis: str
    unknown_share: float  # of the run's images


def rank_validation(model: Model, gallery: Gallery, within_views: bool, progress: Progress) -> ValidationRanking | None:
    """From the run's own gallery. None if it has no validation images."""
    table, roles = gallery.table, gallery.table["role"]
    # Test images stay out, so that the threshold is not fitted on them.
    scorer = Scorer(
        table, Protocol(np.flatnonzero(roles == "val"), np.flatnonzero(roles.isin(["train", "val"])), False)
    )
    if not len(scorer.queries):
        return None
    inputs = hashlib.sha256(bytes([within_views]))
    inputs.update(pd.util.hash_pandas_object(table[["identity", "role", "view", "encounter"]]).to_numpy().data)
    inputs.update(np.ascontiguousarray(gallery.embeddings).data)
    cached = read_cached(model.run, model.epoch, "validation")
    if cached.get("inputs") != inputs.hexdigest():
        scores = scorer.score(gallery.embeddings, torch.device("cpu"), progress, within_views=within_views)
        cached = {"inputs": np.array(inputs.hexdigest()), "scores": scores.top_scores, "right": scores.top_is_right}
        write_cached(model.run, model.epoch, "validation", cached)
    images = read_labelled_images(model.run)
    unknown = images["identity"][images["scored_as"] != "distractor"] == ""
    basis = f"{len(scorer.queries):,} validation images of {scorer.identities:,} identities"
    return ValidationRanking(cached["scores"], cached["right"], basis, float(unknown.mean()))


def given_threshold(value: float, validation: ValidationRanking | None) -> Threshold:
    return _measured(value, f"A new individual ranks at a score of {value:.3f}, as given.", validation)


def fitted_threshold(validation: ValidationRanking, new_fraction: float | None, for_submission: bool) -> Threshold:
    fraction = max(validation.unknown_share, LEAST_NEW_FRACTION) if new_fraction is None else new_fraction
    value = fit_threshold(validation.scores, validation.right, fraction)
    opening = f"A new individual ranks at a score of {value:.3f}, fitted for {fraction:.0%} of images to be new."
    best = _measured(value, opening, validation)
    if best.separates or for_submission or new_fraction is not None:
        return best
    # A model that rarely names the right individual gets its best MAP@5 by calling everyone new, which helps no one.
    lowest = min(value, float(validation.scores[:, 0].min()))
    opening = f"A new individual ranks at a score of {lowest:.3f}, low enough to call no known individual new."
    return _measured(lowest, opening, validation, separates=False)


def _measured(
    value: float, opening: str, validation: ValidationRanking | None, separates: bool | None = None
) -> Threshold:
    if validation is None:
        return Threshold(value, f"{opening} The run has no validation images to measure its error rates on.")
    rates = error_rates(validation.scores, validation.right, value)
    separates = rates.separates if separates is None else separates
    text = (
        f"{opening} On {validation.basis}, it calls {rates.false_new:.0%} of known individuals new (false new), "
        f"and gives {rates.false_match:.0%} of strangers a name (false match)."
    )
    if not separates:
        text += " This threshold separates nothing: do not rely on it to tell new individuals from known ones."
    return Threshold(value, text, validation.basis, rates.false_new, rates.false_match, separates)
