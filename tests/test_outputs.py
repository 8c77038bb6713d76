import pytest

from miner.errors import InputError
from miner.outputs import creating_folder, replacing


def test_two_writers_of_one_file_do_not_mix(tmp_path):
    file = tmp_path / "out.csv"
    with replacing(file) as first:
        first.write_text("first")
        with replacing(file) as second:
            second.write_text("the second")
    assert file.read_text() == "first" and list(tmp_path.iterdir()) == [file]


def test_a_link_and_a_private_files_mode_outlast_replacing(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    with replacing(link) as draft:
        draft.write_text("new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600


def test_a_folder_appears_only_when_it_is_whole(tmp_path):
    folder = tmp_path / "deep" / "model"
    with pytest.raises(KeyboardInterrupt), creating_folder(folder) as draft:
        (draft / "half").touch()
        assert not folder.exists()
        raise KeyboardInterrupt
    assert not any(folder.parent.iterdir())
    with creating_folder(folder) as draft:
        (draft / "whole").touch()
    assert [file.name for file in folder.parent.rglob("*")] == ["model", "whole"]


def test_of_two_writers_of_one_folder_the_later_is_refused(tmp_path):
    folder = tmp_path / "model"
    with pytest.raises(InputError, match="already exists"), creating_folder(folder) as slow:
        (slow / "slow").touch()
        with creating_folder(folder) as quick:
            (quick / "quick").touch()
    assert [file.name for file in tmp_path.rglob("*")] == ["model", "quick"]


def test_the_working_folder_is_filled_and_not_replaced(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = tmp_path.stat().st_ino
    with creating_folder(tmp_path) as draft:
        (draft / "whole").touch()
    assert tmp_path.stat().st_ino == before and [file.name for file in tmp_path.iterdir()] == ["whole"]
