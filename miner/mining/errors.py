"""The error that mining adds to Python's own."""

from miner.errors import InputError


class Infeasible(InputError):
    """No assignment gives every row an allowed column of its own."""
