"""What a run records and shows when its pairs come from the approximate solver."""

import numpy as np
import pytest

import miner
from miner.dashboard.views import solver as page
from miner.mining import assignment
from miner.runs.events import read_events
from miner.runs.history import read_epochs, read_refreshes
from miner.runs.run import Run
from tests.mining.checks import clustered


@pytest.mark.parametrize(("solver", "proven"), [("auto", False), ("auction", True)])
def test_an_estimate_is_never_shown_as_a_gap(tmp_path, monkeypatch, solver, proven):
    monkeypatch.setattr(assignment, "MOST_EXACT_ON_CPU", 100)
    labels, embeddings = clustered([4] * 100)
    audit = miner.audit(embeddings, labels, tmp_path / "run", solver=solver)
    run = Run.open(audit.folder)
    for said in (audit.notes, [event.text for event in read_events(run)]):
        assert sum("approximate search" in sentence for sentence in said) == (not proven)
    epochs = read_epochs(run)
    assert read_refreshes(run)["approximate"].tolist() == [not proven]
    assert np.isfinite(epochs["gap"]).all() == epochs["estimated_gap"].isna().all() == proven
    assert ("not proven" not in page.summary(epochs)) == ("Not proven" not in page.table_rows(epochs)[0][-1]) == proven
    for shown in (page.solver_stats(epochs), page.solver_charts(epochs)):
        assert ("Optimality gap" in str(shown)) == ("Estimated gap" not in str(shown)) == proven
