"""A NumPy loop that already has a cost matrix, with no torch: python examples/lapjv_script.py RUN [EPOCHS]

Where the script called `lapjv(cost)` and masked the used pairs itself, it hands the matrix to the monitor.
"""

import sys

import numpy as np

import miner


def main(run: str, epochs: str = "10") -> None:
    rng = np.random.default_rng(0)
    labels = np.arange(400) // 4
    features = np.hstack([rng.normal(size=(100, 8))[labels], np.zeros((400, 8))]) + rng.normal(0, 0.7, (400, 16))
    weights = np.ones(16)  # the model: how much each feature counts in a distance

    def squared_differences(pairs: np.ndarray) -> np.ndarray:
        return (features[pairs[:, 0]] - features[pairs[:, 1]]) ** 2

    with miner.watch(run, miner.PairMiner(labels), epochs=int(epochs)) as monitor:
        for _ in range(int(epochs)):
            if monitor.refresh_due():
                monitor.refresh(costs=(features[:, None] - features) ** 2 @ weights)  # any range; low is hard
            pairs = monitor.next_epoch()
            gradient = (squared_differences(pairs.matching) - squared_differences(pairs.different)).mean(axis=0)
            monitor.step(loss=gradient @ weights)
            weights = weights * np.exp(-0.2 * gradient)
            weights /= weights.mean()
            monitor.end_epoch()


if __name__ == "__main__":
    main(*sys.argv[1:])
