import shutil

import pytest


@pytest.fixture
def photos(tiny_data, tmp_path):
    """A flat folder: two known individuals, and a broken file."""
    folder = tmp_path / "photos"
    folder.mkdir()
    shutil.copy(tiny_data / "id03" / "0.png", folder / "first.png")
    shutil.copy(tiny_data / "id11" / "2.png", folder / "second.png")
    (folder / "torn.png").write_bytes(b"torn")
    return folder
