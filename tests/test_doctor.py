import json

import pytest
import torch

from miner.cli import main
from miner.doctor import checks
from miner.mining.auction import scan
from miner.model.network import Embedder

CPU = torch.device("cpu")


def test_a_sound_machine_passes(capsys):
    assert main(["doctor", "--device", "cpu"]) == 0
    lines = capsys.readouterr().out.splitlines()
    named = {line.partition(" ")[0] for line in lines}
    assert {"python", "torch", "driver", "devices", "lapjv", "cache", *checks.CHECKS} <= named
    assert lines[-1] == "Training will work."


def test_what_would_stop_training_is_named_and_the_rest_still_reported(capsys, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PAIR_MINER_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(SystemExit, match="1"):
        main(["doctor", "--device", "cuda:99", "--json"])
    report = json.loads(capsys.readouterr().out)
    assert report.pop("works") is False
    assert [name for name, finding in report.items() if finding["outcome"] == "failed"] == ["cache", "device"]
    assert "PAIR_MINER_CACHE" in report["cache"]["text"]


def test_a_mistyped_device_is_bad_input(capsys):
    assert main(["doctor", "--device", "gpu"]) == 2
    assert "no device 'gpu'" in capsys.readouterr().err


def test_silently_wrong_results_fail_their_checks(monkeypatch):
    forward, fill = Embedder.forward, scan.fill

    def with_gradients_reversed(network, images):
        embeddings = forward(network, images)
        return 2 * embeddings.detach() - embeddings

    monkeypatch.setattr(Embedder, "forward", with_gradients_reversed)
    checks.check_embeddings(CPU)
    for check in (checks.check_gradients, checks.check_training):
        with pytest.raises(checks.CheckFailed):
            check(CPU)
    monkeypatch.setattr(Embedder, "forward", lambda network, images: forward(network, images.flip(1)))
    monkeypatch.setattr(scan, "fill", lambda out, block, *rest: fill(out, block.round(1), *rest))
    for check in (checks.check_embeddings, checks.check_solve):
        with pytest.raises(checks.CheckFailed):
            check(CPU)
