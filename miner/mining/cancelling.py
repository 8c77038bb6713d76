"""Long work calls a `CancelCheck` often, which cancels the work by raising."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

CancelCheck = Callable[[], object]

POLL_SECONDS = 0.05
_BACKGROUND = "pair-miner-background"


class OverBudget(Exception):
    """A solve took longer than it was given."""


def never_cancel() -> None:
    """The check that never cancels."""


def with_deadline(check_cancel: CancelCheck, seconds: float | None) -> CancelCheck:
    """`check_cancel`, also raising OverBudget once `seconds` from now have passed."""
    if seconds is None:
        return check_cancel
    deadline = time.perf_counter() + seconds

    def check() -> None:
        check_cancel()
        if time.perf_counter() > deadline:
            raise OverBudget

    return check


def in_background[Result](work: Callable[[], Result], check_cancel: CancelCheck) -> Result:
    """Runs work that cannot call `check_cancel` itself. If cancelled, the work is left to end on its own."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_BACKGROUND).start()
    while not wait([future], POLL_SECONDS).done:
        check_cancel()
    return future.result()


def has_abandoned_work() -> bool:
    """Whether something that was cancelled `in_background`, such as compiling or a download, is still going on."""
    return any(thread.name == _BACKGROUND for thread in threading.enumerate())
