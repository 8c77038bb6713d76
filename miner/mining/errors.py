"""The error that mining adds to Python's own."""


class Infeasible(ValueError):
    """No assignment gives every row an allowed column of its own."""
