import pytest

from miner.mining import pair_miner


@pytest.fixture(params=["numpy", "torch"])
def scanner(request, monkeypatch):
    """Runs a test on both kinds of scan. The torch one is the GPU's, here on CPU tensors."""
    if request.param == "torch":
        monkeypatch.setattr(pair_miner, "scanning_device", lambda device: "cpu")
