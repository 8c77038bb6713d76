"""Find label errors from embeddings that you already have, with no torch: python examples/audit.py RUN

The embeddings here are made up, with one identity under two names. Put your model's in their place.
"""

import sys

import numpy as np

import miner


def main(run: str) -> None:
    rng = np.random.default_rng(0)
    whales = np.arange(600) // 6
    embeddings = rng.normal(size=(100, 32))[whales] + rng.normal(0, 0.4, (600, 32))
    labels = [f"whale {whale}" for whale in whales]
    labels[:3] = ["second name"] * 3

    result = miner.audit(embeddings, labels, run)  # add paths=[...] to see the photos in the dashboard
    print(result.suspects()[["kind", "identity_a", "identity_b", "score"]].head())


if __name__ == "__main__":
    main(*sys.argv[1:])
