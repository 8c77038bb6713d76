import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from miner.runs.history import read_epochs, read_images, read_pairs
from miner.runs.status import read_baseline
from tests.sample_data import quick_settings, train_here


def test_tensorboard_reads_the_scalars_and_the_hardest_pairs(tiny_data, tmp_path):
    run = train_here(train_here((tmp_path / "run", quick_settings(tiny_data, tensorboard=True))), epochs=2)
    board, epochs = EventAccumulator(str(run.tensorboard_folder)).Reload(), read_epochs(run)
    scores = [read_baseline(run), *epochs["scalars"]]
    assert [event.value for event in board.Scalars("map_at_r")] == pytest.approx([each["map_at_r"] for each in scores])
    assert [event.value for event in board.Scalars("mining/different_cost")] == pytest.approx(
        epochs["different_cost"].tolist()
    )
    assert [(event.step, event.width) for event in board.Images("hardest_pairs/different")] == [(1, 1024), (2, 1024)]
    hardest = read_images(run)["path"][read_pairs(run, 2, "different")["a"][0]]
    assert hardest.encode() in board.Tensors("hardest_pairs/different/text_summary")[-1].tensor_proto.string_val[0]
