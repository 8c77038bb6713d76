"""Showing the progress of a background job, and drawing the page again when it ends."""

from typing import Any

from miner.dashboard.queries.background import Job, Worker
from miner.dashboard.shell import actions, live
from miner.dashboard.shell.errors import log_if_bug, show_error
from miner.dashboard.ui.markup import Html, tag

POLL_SECONDS = 0.4


def show_unfinished(worker: Worker[Any], job: Job[Any] | None, what: str, *, in_dialog: bool = False) -> None:
    """For what `Worker.request` gave, if that had no result. `what` is the thing being made, as in "The map"."""
    if job and job.error:
        log_if_bug(job.error)
        show_error(f"{what} could not be made.", job.error)
        actions.button("Try again", f"again-{what}", worker.forget_failures, in_dialog=in_dialog)
        return
    awaited = job or worker.running

    def progress() -> Html:
        task, share = (job.task, job.share) if job else ("Waiting for an earlier request", 0)
        ended = awaited is None or awaited.finished.is_set()
        bar = live.progress_bar(what, round(100 * share), 100)
        return tag("div.pm-state.pm-running", bar, tag("p", f"{task}…"), live.OUTDATED if ended else None)

    live.poll(progress, POLL_SECONDS)
