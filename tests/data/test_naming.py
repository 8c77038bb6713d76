import re

import pytest

from miner.data.catalog import load_catalog
from miner.data.inspection import inspect_catalog
from miner.data.options import DataOptions


def following_the_note(folder):
    (note,) = load_catalog(str(folder)).notes
    flag, pattern = re.search(r"--(\w+) '(.*)'", note).groups()
    catalog = load_catalog(str(folder), DataOptions(**{flag: pattern}))
    assert not catalog.notes
    return flag, catalog.table[["identity", flag]].to_numpy().tolist()


@pytest.mark.parametrize("layout", ["bella/{}/IMG_1999.jpg", "train/{}/bella/IMG_1999.jpg"])
@pytest.mark.parametrize(("flag", "names"), [("encounter", ("2023", "2024")), ("view", ("left", "right"))])
def test_an_individuals_subfolders_get_a_note_that_joins_them(photos, layout, flag, names):
    folder = photos(*map(layout.format, names))
    assert following_the_note(folder) == (flag, [["bella", name] for name in names])


@pytest.mark.parametrize(
    ("first", "second", "views"),
    [
        ("1_leftphoto", "2_rightphoto", "left right"),
        ("wright_left", "wright_right", "left right"),
        ("1_L", "2_R", "l r"),
    ],
)
def test_sides_in_file_names_get_a_note_that_reads_them(photos, first, second, views):
    folder = photos(f"a/{first}.jpg", f"a/{second}.jpg")
    assert following_the_note(folder) == ("view", [["a", view] for view in views.split()])


@pytest.mark.parametrize(("test_numbers", "noted"), [("012", True), ("23", False)])
def test_numbers_that_start_again_in_each_split_get_a_note(photos, test_numbers, noted):
    folder = photos("train/0000/a.jpg", "train/0001/a.jpg", *(f"test/000{number}/a.jpg" for number in test_numbers))
    assert any("numbered from the start again in test" in note for note in load_catalog(str(folder)).notes) == noted


def test_groups_of_identities_get_no_note(photos):
    assert not load_catalog(str(photos("greek/c1/left.png", "greek/c2/a.png", "latin/c1/a.png"))).notes


def test_the_inspection_finds_copies_of_training_images(photos):
    folder = photos(*(f"{part}/{n}.png" for part in ("train/a", "train/b", "val/c", "test/d") for n in (1, 2)))
    for copy in ("val/c/1.png", "test/d/2.png"):
        (folder / copy).write_bytes((folder / "train/a/1.png").read_bytes())
    inspection = inspect_catalog(load_catalog(str(folder)), read_images=True, val_fraction=0.1, seed=0)
    assert inspection.planned["val"].images == 1
    assert "val/c/1.png" in inspection.notes[0] and "test/d/2.png" in inspection.notes[1]
