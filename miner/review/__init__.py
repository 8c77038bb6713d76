"""Finding label errors in a run, and writing its labels back out with the verdicts applied."""
