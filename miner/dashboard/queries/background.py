"""Slow work for the pages, in a child process that the server's tabs share."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from miner.errors import InputError
from miner.processes import Child, ChildDied

# Starting a child takes seconds, so it stays for the next job. Its memory is given back after this long without one.
IDLE_SECONDS = 300.0


@dataclass
class Job[Result]:
    task: str = "Starting"
    share: float = 0.0  # of the work that is done
    finished: threading.Event = field(default_factory=threading.Event)
    result: Result | None = None
    error: Exception | None = None


class Worker[Result]:
    """Does one job at a time, and remembers the last few. It has no queue, so nothing is done for a page long left."""

    def __init__(self, remembered: int) -> None:
        self._remembered = remembered
        self._jobs: OrderedDict[Hashable, Job[Result]] = OrderedDict()
        self._lock = threading.Lock()
        self._child: Child | None = None
        self._idle_timer: threading.Timer | None = None
        self.running: Job[Result] | None = None

    def request(self, key: Hashable, work: Callable[[Child, Job[Result]], Result]) -> Job[Result] | None:
        """The job for `key`, started now if it is new. None while the worker is busy with another: ask again later."""
        with self._lock:
            if key in self._jobs:
                self._jobs.move_to_end(key)
            elif self.running is None:
                self._jobs[key] = self.running = Job()
                if len(self._jobs) > self._remembered:
                    self._jobs.popitem(last=False)
                threading.Thread(target=self._do, args=(self.running, work), daemon=True).start()
            return self._jobs.get(key)

    def result(self, key: Hashable) -> Result | None:
        """Of a remembered job, without starting one."""
        job = self._jobs.get(key)
        return job.result if job else None

    def forget_failures(self) -> None:
        with self._lock:
            self._jobs = OrderedDict((key, job) for key, job in self._jobs.items() if not job.error)

    def close(self) -> None:
        """End the child, unless it is working."""
        with self._lock:
            if self._child and not self.running:
                self._child.close()
                self._child = None

    def _do(self, job: Job[Result], work: Callable[[Child, Job[Result]], Result]) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            if self._child and self._child.process.poll() is not None:
                self._child.close()
                self._child = None
            self._child = self._child or Child()
            job.result = work(self._child, job)
        except ChildDied:
            job.error = InputError("The process that was working on it was killed or crashed, perhaps out of memory.")
        except Exception as error:  # the page that asked shows it
            job.error = error
        self._idle_timer = threading.Timer(IDLE_SECONDS, self.close)
        self._idle_timer.daemon = True
        self._idle_timer.start()
        with self._lock:
            self.running = None
            job.finished.set()
