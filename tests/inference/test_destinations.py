"""An output never replaces an input."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.inference.commands import run_command
from tests.sample_data import quick_settings, train_here, write_folder


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    place = tmp_path_factory.mktemp("inputs")
    files = sorted(write_folder(place / "data", 6, 3).glob("*/*.png"))
    rows = [f"{file.relative_to(place).as_posix()},{file.parent.name}\n" for file in files]
    (place / "labels.csv").write_text("Image,Id\n" + "".join(rows))
    (place / "boxes.csv").write_text("Image,x0,y0,x1,y1\ndata/id00/0.png,1,1,20,20\n")
    train_here((place / "run", quick_settings(place / "labels.csv", epochs=0, boxes=str(place / "boxes.csv"))))
    write_folder(place / "new", 2, 2, seed=1)
    (place / "new" / "torn.png").write_bytes(b"torn")
    (place / "link.csv").symlink_to(place / "labels.csv")
    os.link(place / "labels.csv", place / "hard.csv")
    return place


@pytest.mark.parametrize("command", ["identify", "embed", "evaluate"])
@pytest.mark.parametrize(
    "target",
    [
        *("labels.csv", "link.csv", "hard.csv", "boxes.csv", "data/id01/0.png", "new/id00/1.png", "new/torn.png"),
        *("run/run.sqlite", "run/settings.toml", "run/checkpoints/000000.safetensors"),
    ],
)
def test_not_even_force_overwrites_an_input(command, target, place):
    before = (place / target).read_bytes()
    result = run_command(command, place / "run", place / "new", "-o", place / target, "--force", expect=2)
    assert "Give -o another name" in result.err and (place / target).read_bytes() == before


def test_a_gallery_and_the_labels_that_are_being_corrected_are_inputs(place):
    gallery = shutil.copy(place / "labels.csv", place / "gallery.csv")
    run_command("identify", place / "run", place / "new", "--gallery", gallery, "-o", gallery, "--force", expect=2)
    run_command("labels", place / "run", "-o", place / "link.csv", "--force", expect=2)


def test_corrected_labels_are_written_over_until_the_user_edits_them(place, tmp_path):
    arguments = "labels", place / "run", "-o", (file := tmp_path / "corrected.csv")
    for _ in range(2):
        run_command(*arguments)
    file.write_bytes(file.read_bytes().replace(b",id00", b",Bella"))
    assert "--force" in run_command(*arguments, expect=2).err
    run_command(*arguments, "--force")


@pytest.mark.parametrize("command", ["identify", "embed", "evaluate"])
def test_an_unrelated_file_needs_force_and_an_earlier_output_does_not(command, place, tmp_path):
    (file := tmp_path / "out").write_text("image,notes\n")
    (link := tmp_path / "link").symlink_to(file)
    arguments = command, place / "run", place / "new", "-o", link
    assert "--force" in run_command(*arguments, expect=2).err and file.read_text() == "image,notes\n"
    run_command(*arguments, "--force")
    run_command(*arguments)
    assert link.is_symlink() and b"id00/0.png" in file.read_bytes().replace(b"\0", b"")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_through(place, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as threads, os.fdopen(os.open(pipe, os.O_RDWR), "rb") as reader:
        header = threads.submit(reader.readline)
        try:
            run_command("identify", place / "run", place / "new", "-o", pipe)
        finally:
            os.write(reader.fileno(), b"\n")  # so that the thread ends even if the command failed
    assert header.result().startswith(b"image,identity_1,") and pipe.is_fifo()
