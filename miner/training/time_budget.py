"""`--minutes`: the number of epochs follows from how long they turn out to take."""

from dataclasses import replace
from statistics import mean

from miner.runs.session import Session
from miner.runs.settings import Settings, read_settings, write_settings
from miner.runs.status import update_status

_MOST_EPOCHS = 100_000
_LEAST_HEAD_EPOCHS = 5
_EPOCHS_AVERAGED = 3  # they hold one refresh


class TimeBudget:
    """It counts from `started`, on the session's clock, so pauses are free."""

    def __init__(self, session: Session, settings: Settings, started: float) -> None:
        assert settings.minutes and settings.epochs is not None
        self._session, self._settings, self._started = session, settings, started
        self._seconds, self._planned = 60 * settings.minutes, settings.epochs
        typed = read_settings(session.run.settings_file, automatic=False)
        # A head alone has learned what it can within its epochs.
        self._most = settings.epochs if typed.epochs is not None or settings.freeze == "all" else _MOST_EPOCHS
        # The head's epochs cost little beside the pass that they follow, and the fourth refreshes what the pages show.
        head_epochs = settings.epochs if settings.freeze == "all" else settings.head_epochs or 0
        self._least = max(1, min(head_epochs, _LEAST_HEAD_EPOCHS))
        self._ends: list[float] = []  # of this stage's epochs

    @property
    def used(self) -> float:
        return self._session.clock() - self._started

    def plan(self, epochs_done: int, begins_stage: bool) -> int:
        """The number of epochs in all. Call it before each."""
        self._ends = [self.used] if begins_stage else [*self._ends[-_EPOCHS_AVERAGED:], self.used]
        settings, left, planned = self._settings, self._seconds - self.used, self._planned
        if len(self._ends) > 1 and epochs_done > (settings.head_epochs or 0) and settings.freeze != "all":
            epoch_seconds = mean(after - before for before, after in zip(self._ends, self._ends[1:], strict=False))
            planned = epochs_done + max(0, int(left / epoch_seconds))
        elif left <= 0:
            planned = max(epochs_done, self._least)
        planned = min(planned, self._most)
        if epochs_done >= planned and planned < self._most:
            self._session.report("note", f"The time budget of {settings.minutes:g} min allows no further epoch.")
        if planned != self._planned:
            self._planned, run = planned, self._session.run
            typed = read_settings(run.settings_file, automatic=False)
            write_settings(run.settings_file, typed, replace(settings, epochs=planned))
            update_status(run, epochs_planned=planned)
        return planned
