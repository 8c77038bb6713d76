"""The score at which `identify` ranks "new individual", and how far it can be trusted."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch

from miner.errors import InputError
from miner.inference.gallery import Gallery, run_gallery
from miner.inference.run_images import copies_in_run, files_of
from miner.mining.arrays import spread_evenly
from miner.model.trained import Model
from miner.progress import Progress
from miner.runs.files import read_cached, write_cached
from miner.runs.history import read_images
from miner.runs.lineage import training_images
from miner.runs.verdicts import read_labelled_images
from miner.scoring.intervals import wilson_interval
from miner.scoring.metrics import Scorer
from miner.scoring.protocols import Protocol
from miner.scoring.thresholds import error_rates, fit_threshold

# The default share of new individuals is that of unknown images, but curated data has few or none of those.
LEAST_NEW_FRACTION = 0.25
# Another gallery is a better guide than the run's validation if it has this many identities to look up.
_FEWEST_GALLERY_IDENTITIES = 10
_MOST_GALLERY_QUERIES = 5000
_FEWEST_TO_TRUST = 5
_FEW_IDENTITIES = (
    "So few identities make a poor guide, and many known individuals may be called new: check the second match too, "
    "or set --threshold."
)


@dataclass(frozen=True)
class Threshold:
    value: float
    text: str  # all of the rest, in words
    basis: str = ""  # the images that the rates were measured on
    false_new_rate: float | None = None
    false_match_rate: float | None = None
    false_new_interval: tuple[float, float] | None = None  # 95%
    false_match_interval: tuple[float, float] | None = None
    separates: bool | None = None  # whether it tells known individuals from strangers clearly better than guessing
    caveat: str = ""  # if the rates are not those of the model and the gallery in use


@dataclass(frozen=True)
class Lookups:
    """The likeliest identities of images that the model never trained on, as `miner.scoring.thresholds` takes them."""

    scores: np.ndarray
    right: np.ndarray
    identities: int
    basis: str
    caveat: str = ""


def own_lookups(
    model: Model, gallery: Gallery, within_views: bool, progress: Progress, *, is_runs: bool
) -> tuple[Lookups | None, list[str]]:
    """The best guide there is to how this model does on this gallery, and warnings."""
    if is_runs:
        return _validation_lookups(model, gallery, within_views, progress), []
    if lookups := _gallery_lookups(model, gallery, within_views, progress):
        return lookups, []
    try:
        lookups = _run_lookups(model, within_views, progress)
    except InputError as error:
        return None, [f"The run's validation images cannot be used. {error}"]
    caveat = (
        "These rates are for the run's own gallery. The one given has too few untrained identities with two images to "
        "measure them on, and on other kinds of image they can be far worse."
    )
    return replace(lookups, caveat=caveat) if lookups else None, []


def borrowed_lookups(other: Model, within_views: bool, progress: Progress) -> Lookups:
    if not (lookups := _run_lookups(other, within_views, progress)):
        raise InputError(f"--threshold-from {other.run.folder} has no validation images to fit it on.")
    caveat = (
        f"These rates are those of the model of {other.run.name}. They hold for this one only if it was trained in the "
        "same way on much the same data."
    )
    return replace(lookups, caveat=caveat)


def usual_new_fraction(model: Model) -> float:
    images = read_labelled_images(model.run)
    return max(float((images["identity"][images["scored_as"] != "distractor"] == "").mean()), LEAST_NEW_FRACTION)


def given_threshold(value: float, lookups: Lookups | None) -> Threshold:
    return _measured(value, f"A new individual ranks at a score of {value:.3f}, as given.", lookups)


def fitted_threshold(fit_on: Lookups, measure_on: Lookups, new_fraction: float, *, keep_best: bool) -> Threshold:
    """With `keep_best`, it is the one with the best MAP@5 even if that separates nothing."""
    value = fit_threshold(fit_on.scores, fit_on.right, new_fraction)
    if keep_best or error_rates(fit_on.scores, fit_on.right, value).separates:
        opening = (
            f"A new individual ranks at a score of {value:.3f}, fitted for {new_fraction:.0%} of images to be new."
        )
        return _measured(value, opening, measure_on)
    # A model that rarely names the right individual gets its best MAP@5 by calling everyone new, which helps no one.
    lowest = min(value, float(fit_on.scores[:, 0].min()))
    opening = f"A new individual ranks at a score of {lowest:.3f}, low enough to call no known individual new."
    return _measured(lowest, opening, measure_on, separates=False)


def _run_lookups(model: Model, within_views: bool, progress: Progress) -> Lookups | None:
    if not (read_images(model.run)["role"] == "val").any():
        return None
    return _validation_lookups(model, run_gallery(model, progress), within_views, progress)


def _validation_lookups(model: Model, gallery: Gallery, within_views: bool, progress: Progress) -> Lookups | None:
    table, roles = gallery.table, gallery.table["role"]
    # Test images stay out, so that the threshold is not fitted on them.
    queries, others = np.flatnonzero(roles == "val"), np.flatnonzero(roles.isin(["train", "val"]))
    scorer = Scorer(table, Protocol(queries, others, known_individuals=False))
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
    basis = f"{len(scorer.queries):,} validation images of {scorer.identities:,} identities"
    return Lookups(cached["scores"], cached["right"], scorer.identities, basis)


def _gallery_lookups(model: Model, gallery: Gallery, within_views: bool, progress: Progress) -> Lookups | None:
    """Another gallery's own images, of the identities that the run has not trained on."""
    table = gallery.table
    copies = copies_in_run(training_images(model.run), files_of(table).tolist(), table["digest"].tolist())
    untrained = np.flatnonzero(~table["identity"].isin(table["identity"].iloc[copies["file"]]))
    queries = untrained[spread_evenly(len(untrained), _MOST_GALLERY_QUERIES)] if len(untrained) else untrained
    scorer = Scorer(table, Protocol(queries, np.arange(len(table)), known_individuals=False))
    if scorer.identities < _FEWEST_GALLERY_IDENTITIES:
        return None
    scores = scorer.score(gallery.embeddings, torch.device("cpu"), progress, within_views=within_views)
    basis = f"{len(scorer.queries):,} of the gallery's images, of {scorer.identities:,} identities"
    return Lookups(scores.top_scores, scores.top_is_right, scorer.identities, basis)


def _measured(value: float, opening: str, lookups: Lookups | None, separates: bool | None = None) -> Threshold:
    if lookups is None:
        return Threshold(value, f"{opening} There are no validation images to measure its error rates on.")
    rates = error_rates(lookups.scores, lookups.right, value)
    new, match = (_interval(rate, lookups.identities) for rate in rates)
    separates = rates.separates if separates is None else separates
    sentences = [
        opening,
        f"On {lookups.basis}, it calls {rates.false_new:.0%} of known individuals new (false new; 95% interval "
        f"{new[0]:.0%} to {new[1]:.0%}), and gives {rates.false_match:.0%} of strangers a name (false match; "
        f"{match[0]:.0%} to {match[1]:.0%}).",
        _FEW_IDENTITIES if lookups.identities < _FEWEST_TO_TRUST else "",
        lookups.caveat,
        ""
        if separates
        else "This threshold separates nothing: do not rely on it to tell new individuals from known ones.",
    ]
    return Threshold(
        value, " ".join(filter(None, sentences)), lookups.basis, *rates, new, match, separates, lookups.caveat
    )


def _interval(rate: float, identities: int) -> tuple[float, float]:
    """Each identity counts as one trial, as its images tend to fail together."""
    low, high = wilson_interval(round(rate * identities), identities)
    return min(low, rate), max(high, rate)
