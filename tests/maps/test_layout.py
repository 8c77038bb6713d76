import numpy as np
import pytest

from miner.maps.layout import lay_out


def clusters(identities, size, dimensions=16, seed=0):
    rng = np.random.default_rng(seed)
    codes = np.arange(identities).repeat(size)
    return rng.normal(size=(identities, dimensions))[codes] + rng.normal(0, 0.3, (len(codes), dimensions)), codes


def laid_out(embeddings, start=None):
    *steps, layout = lay_out(embeddings, np.empty((len(embeddings), 0), int), np.arange(len(embeddings)), start)
    shares = [step.share for step in steps]
    assert shares == sorted(shares) and 0 < shares[0] < shares[-1] < 1
    return layout


@pytest.mark.parametrize(("identities", "dimensions"), [(30, 300), (420, 16)])  # each of the two methods
def test_identities_stay_together(identities, dimensions):
    embeddings, codes = clusters(identities, 5, dimensions)
    layout = laid_out(embeddings)
    assert np.mean(codes[layout.closest] == codes) > 0.95
    assert (layout.closest != np.arange(len(codes))).all()


def test_a_later_map_keeps_each_cluster_near_its_place():
    embeddings, _ = clusters(40, 6)
    rng = np.random.default_rng(1)
    later = (embeddings + rng.normal(0, 0.3, embeddings.shape)) @ np.linalg.qr(rng.normal(size=(16, 16)))[0]
    first = laid_out(embeddings).positions[:, ::-1] * [1, -1]  # turned, as nothing fixes a map's direction

    def moved(layout):
        return np.median(np.linalg.norm(layout.positions - first, axis=1))

    assert moved(laid_out(later, first)) < 0.3 and moved(laid_out(later)) > 0.7


def test_images_without_an_embedding_are_left_out():
    embeddings, _ = clusters(6, 4)
    embeddings[0], embeddings[5] = 0, np.nan
    layout = laid_out(embeddings)
    assert (
        np.flatnonzero(np.isnan(layout.positions[:, 0])).tolist()
        == np.flatnonzero(layout.closest < 0).tolist()
        == [0, 5]
    )
    assert np.isfinite(laid_out(clusters(6, 4)[0], layout.positions).positions).all()


@pytest.mark.parametrize("embeddings", [np.ones((30, 8)), np.eye(4), np.arange(1.0, 7)[:, None]])
def test_collapsed_few_or_one_dimensional_embeddings_still_get_places(embeddings):
    assert np.isfinite(laid_out(embeddings).positions).all()
