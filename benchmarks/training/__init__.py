"""The default recipe against random pairs, pytorch-metric-learning and the classic method, at equal compute."""
