"""How long the miner's task will still take, from the pace at which the pages have seen it go."""

from typing import NamedTuple

from miner.runs.status import Status

# The miner reports once a second, so a shorter stretch gives no pace. After a longer gap, it may have been paused.
SHORTEST_SECONDS, LONGEST_GAP_SECONDS = 5, 20


class _Watched(NamedTuple):
    task: tuple[object, ...]
    first_done: int
    first_at: float
    last_at: float


_watched: dict[str, _Watched] = {}  # by the run's uid, for all tabs


def seconds_left(status: Status, now: float) -> float | None:
    """Call it at each poll. None until the task has been seen to advance."""
    task = status.state, status.task, status.task_total, status.epochs_done
    seen = _watched.get(status.uid)
    if not seen or seen.task != task or status.task_done < seen.first_done or now > seen.last_at + LONGEST_GAP_SECONDS:
        seen = _Watched(task, status.task_done, now, now)
    _watched[status.uid] = seen._replace(last_at=now)
    done, seconds = status.task_done - seen.first_done, now - seen.first_at
    return (status.task_total - status.task_done) * seconds / done if done and seconds >= SHORTEST_SECONDS else None
