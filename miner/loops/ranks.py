"""The processes that train together. A process that trains alone is rank 0 of 1."""

import sys
from collections.abc import Callable
from datetime import timedelta
from typing import Any


class Ranks:
    """Every rank must make its `Ranks`, and call its methods, in the same order."""

    def __init__(self) -> None:
        self.rank, self.size = 0, 1
        self._distributed: Any = sys.modules.get("torch.distributed")
        if self._distributed and self._distributed.is_available() and self._distributed.is_initialized():
            self.rank, self.size = self._distributed.get_rank(), self._distributed.get_world_size()
        if self.size > 1:
            # On the CPU, so that no step waits for a GPU, with a timeout that outlasts any pause. Gloo still
            # notices a dead rank at once, as its connection closes.
            self._group = self._distributed.new_group(backend="gloo", timeout=timedelta(days=20))

    def on_rank_zero[Value](self, work: Callable[[], Value]) -> Value:
        """Do the work on rank 0 only. Every rank gets its result, or its error."""
        if self.size == 1:
            return work()
        if self.rank:
            return self.receive()
        try:
            result = work()
        except Exception as error:
            self._broadcast(None, error)
            raise
        return self._broadcast(result, None)[0]

    def receive(self) -> Any:
        """The other ranks' side of `on_rank_zero`."""
        result, error = self._broadcast(None, None)
        if error is not None:
            raise error
        return result

    def gather[Value](self, part: Value) -> list[Value]:
        """Every rank's part, in order of rank."""
        parts = [part] * self.size
        if self.size > 1:
            self._distributed.all_gather_object(parts, part, group=self._group)
        return parts

    def _broadcast(self, *values: Any) -> list[Any]:
        message = list(values)
        self._distributed.broadcast_object_list(message, src=0, group=self._group)
        return message
