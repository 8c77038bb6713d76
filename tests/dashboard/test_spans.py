import pandas as pd

from miner.dashboard.queries.curves import mining_spans


def test_a_span_ends_where_the_mode_or_a_mined_epochs_hardness_changes():
    epochs = pd.DataFrame({"mode": ["lap"] * 3 + ["random"] * 2 + ["lap"], "hardness": [1, 1, 0.5, 0.5, 1, 1]})
    epochs.index += 1
    spans = mining_spans(epochs).to_numpy().tolist()
    assert spans == [[1, 2, "lap", 1], [3, 3, "lap", 0.5], [4, 5, "random", 0], [6, 6, "lap", 1]]
    assert mining_spans(epochs[:0]).empty
