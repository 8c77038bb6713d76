"""Reference answers and the method's rules, for the mining tests."""

from itertools import permutations

import numpy as np
from scipy.optimize import linear_sum_assignment


class Cancelled(Exception):
    pass


def cancel_at(call):
    """A checkpoint that raises on this call."""
    calls = iter(range(1, call))

    def checkpoint():
        if next(calls, None) is None:
            raise Cancelled

    return checkpoint


def scipy_total(cost):
    """The least total, or inf if there is no assignment."""
    try:
        return cost[linear_sum_assignment(cost)].sum(dtype=np.float64)
    except ValueError:
        return np.inf


def brute_force_total(cost):
    return cost[np.arange(len(cost)), np.array(list(permutations(range(len(cost)))))].sum(axis=1).min()


def check_optimal(cost, result, best):
    """`result` is an assignment, its total is true, and its gap is both honest and small."""
    size = len(cost)
    assert sorted(result.columns) == list(range(size))
    chosen = cost[np.arange(size), result.columns].astype(np.float64)
    rounding = 4e-15 * np.abs(chosen).sum()
    assert abs(result.total - chosen.sum()) <= rounding
    assert result.total - result.gap <= best + rounding
    finite = cost[np.isfinite(cost)].astype(np.float64)
    assert 0 <= result.gap <= 1e-6 * size * np.ptp(finite) + rounding


def clustered(sizes, seed=0, width=16, spread=0.6):
    """Shuffled labels with identities of these sizes, and embeddings around a centre for each."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    embeddings = rng.normal(size=(len(sizes), width))[labels] + spread * rng.normal(size=(len(labels), width))
    return labels, embeddings.astype(np.float32)


def exact_costs(embeddings, metric="cosine"):
    units = embeddings.astype(np.float64)
    units /= np.linalg.norm(units, axis=1, keepdims=True)
    cosine = ((1 - units @ units.T) / 2).clip(0, 1)
    return cosine if metric == "cosine" else np.sqrt(cosine)


def allowed_costs(labels, embeddings, metric="cosine"):
    return np.where(labels[:, None] == labels, np.inf, exact_costs(embeddings, metric))


def mask(cost, pairs):
    a, b = pairs.different.T
    cost[a, b] = cost[b, a] = np.inf


def check_mined_optimally(cost, pairs):
    total = cost[tuple(pairs.different.T)].sum()
    assert total - pairs.gap <= scipy_total(cost)


def check_rules(labels, pairs):
    labels = np.asarray(labels)
    active = pairs.matching[:, 0]
    assert pairs.matching.dtype == pairs.different.dtype == np.int64
    assert np.array_equal(active, pairs.different[:, 0])
    assert len(set(active)) == len(active) > 0
    assert sorted(pairs.matching[:, 1]) == sorted(pairs.different[:, 1]) == sorted(active)
    assert (pairs.matching[:, 1] != active).all()
    assert (labels[pairs.matching[:, 1]] == labels[active]).all()
    assert (labels[pairs.different[:, 1]] != labels[active]).all()


def unordered(pairs):
    return {frozenset(pair) for pair in pairs.different.tolist()}
