import pytest
from PIL import Image


@pytest.fixture
def photos(tmp_path):
    """Saves a small image under each name, the nth all of grey level n, and returns the folder."""

    def save(*names):
        for level, name in enumerate(names):
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (40, 30), level).save(path, "PNG")
        return tmp_path

    return save


@pytest.fixture
def write(tmp_path):
    def save(text, name="labels.csv"):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return str(tmp_path / name)

    return save


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """An empty cache of the test's own."""
    folder = tmp_path_factory.mktemp("empty-cache")
    monkeypatch.setenv("PAIR_MINER_CACHE", str(folder))
    return folder
