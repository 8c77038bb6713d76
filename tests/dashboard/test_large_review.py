import numpy as np

import miner
from miner.dashboard.queries import suspects
from miner.dashboard.queries.run_view import RunView
from miner.runs.run import Run
from miner.runs.status import read_status


def test_a_large_run_is_searched_in_a_child_process_with_the_same_result(tmp_path, monkeypatch):
    rng, truth = np.random.default_rng(0), np.arange(120) // 6
    embeddings = rng.normal(size=(20, 16))[truth] + 0.3 * rng.normal(size=(120, 16))
    run = Run.open(miner.audit(embeddings, np.r_[5, truth[1:]], tmp_path / "run").folder)
    view = RunView(run, read_status(run))
    in_place = suspects.request_search(view).result.suspects
    monkeypatch.setattr(suspects, "MOST_IMAGES_IN_PLACE", 100)
    job = suspects.request_search(view)
    assert job.finished.wait(120) and job.result.holds_for(view)
    suspects.WORKER.close()
    assert (
        job.result.suspects[["kind", "a", "b"]].equals(in_place[["kind", "a", "b"]]) and 0 in in_place["a"].to_numpy()
    )
