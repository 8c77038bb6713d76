"""Images that belong to another identity than their label says, or than none."""

import numpy as np
import pandas as pd

from miner.review.clusters import MISPLACED_LEAD, Clusters
from miner.review.scores import outlier_bound, scored, worth_listing

# A model's own mistakes rarely lie further out than this, so what does is more likely the label's.
_DEVIATIONS = 4
_LEAD_STEP, _SIMILARITY_STEP = 0.1, 0.05  # of cosine


def wrong_labels(clusters: Clusters) -> pd.DataFrame:
    """Images that are more like another identity's than like their own, by more than the model usually errs."""
    lead = clusters.rival_similarity - clusters.own_similarity
    even = max(MISPLACED_LEAD, outlier_bound(lead, _DEVIATIONS))
    found = np.flatnonzero((lead > 0) & worth_listing(lead, even, _LEAD_STEP))
    images = clusters.named[found]
    partners = clusters.most_similar(clusters.points[images], clusters.rival[found])
    return scored(images, partners, lead[found], even, _LEAD_STEP)


def names_for_unknown(clusters: Clusters) -> pd.DataFrame:
    """Unknown images that are as like an identity as its own images are, and more than strangers get."""
    images = clusters.unknown
    if np.isnan(clusters.own_similarity).all():
        return scored(images[:0], images[:0], np.empty(0), 0, 1)
    nearest, similarities = clusters.nearest_to_images(images, np.full(len(images), -1))
    # A rightly named image is a stranger to every other identity, so its best rival shows what strangers get.
    misplaced = clusters.rival_similarity - clusters.own_similarity > MISPLACED_LEAD
    strangers = clusters.rival_similarity[~misplaced].clip(-1)
    even = max(
        float(np.nanmedian(clusters.own_similarity)), float(np.quantile(strangers, 0.99)) if len(strangers) else 1
    )
    found = worth_listing(similarities, even, _SIMILARITY_STEP)
    partners = clusters.most_similar(clusters.points[images[found]], nearest[found])
    return scored(images[found], partners, similarities[found], even, _SIMILARITY_STEP)
