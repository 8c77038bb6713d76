"""How long work reports its progress to whoever asked for it."""

from collections.abc import Callable

# Called with (what is being done, units done, units in all). It may raise, to end the work early.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """The progress callback of a caller that does not watch."""
