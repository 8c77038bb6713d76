"""The garbage collector, in processes of our own."""

import gc


def collect_garbage_less_often() -> None:
    """At Python's default rate, searching the objects that imports make is about a third of the imports' time."""
    gc.set_threshold(20_000)
