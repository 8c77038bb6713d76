from dataclasses import replace

import pytest
import torch
from safetensors import safe_open

from miner.model.checkpoints import Checkpoint
from miner.model.network import new_network
from miner.runs.forks import fork
from miner.runs.run import RunError
from tests.sample_data import quick_settings, train_here, write_timm_folder


def stored_blocks(file):
    with safe_open(file, "pt") as stored:
        return {name.split(".")[3] for name in stored.keys() if ".blocks." in name}  # noqa: SIM118


@pytest.mark.parametrize("saved_whole", [False, True])
def test_weights_are_written_once_until_they_train(saved_whole, tiny_data, tmp_path):
    vit = str(write_timm_folder(tmp_path / "vit", "test_vit"))
    settings = quick_settings(tiny_data, backbone=vit, head_epochs=2, freeze="2", preview_size="none", val_fraction=0)
    run = train_here((tmp_path / "run", settings))
    assert stored_blocks(run.checkpoint_file(1)) == set()
    assert stored_blocks(run.frozen_weights_file) == {"0", "1", "2"}
    if saved_whole:  # as format 1 is
        whole = Checkpoint.read(run.checkpoint_file(1))
        replace(whole, notes={**whole.notes, "frozen": []}).write(run.checkpoint_file(1))
        run.frozen_weights_file.unlink()

    control = train_here(fork(run, tmp_path / "control", epochs=3))
    assert stored_blocks(control.checkpoint_file(3)) == ({"0", "1", "2"} if saved_whole else {"2"})
    first, last = new_network(vit, (16, 16), 3), Checkpoint.read(control.checkpoint_file(3)).network()
    torch.testing.assert_close(*(each.backbone.model.blocks[:2].state_dict() for each in (first, last)), rtol=0, atol=0)
    if not saved_whole:
        control.frozen_weights_file.unlink()
        with pytest.raises(RunError, match=r"frozen\.safetensors is missing. It holds the pretrained weights"):
            Checkpoint.read(control.checkpoint_file(3))
