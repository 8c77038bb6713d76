import pytest

from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError

LABELS = "Image,Id\na.jpg,w\nb.jpg,w\n"


@pytest.mark.parametrize("folder", [".", "train", "train_images", "images", "Images"])
def test_images_are_found_in_the_usual_places_and_keep_their_names(photos, write, folder):
    base = photos(f"{folder}/a.jpg", f"{folder}/b.jpg")
    catalog = load_catalog(write(LABELS))
    assert catalog.root.samefile(base / folder)
    assert catalog.table.path.tolist() == ["a.jpg", "b.jpg"]


def test_case_and_a_left_off_ending_are_forgiven(photos, write):
    photos("Herd/A.JPG", "Herd/b.png")
    assert load_catalog(write("Image,Id\nHerd/b,w\nherd/a.jpg,w\n")).table.path.tolist() == ["Herd/A.JPG", "Herd/b.png"]


def test_a_name_that_fits_two_files_is_not_guessed(photos, write):
    photos("a.jpg", "a.png", "b.jpg")
    assert list(load_catalog(write("Image,Id\na,w\nb,w\n")).skipped) == ["a"]


def test_each_split_is_read_from_its_own_folder(photos, write):
    photos("train/1.jpg", "train/2.jpg", "test/1.jpg")
    catalog = load_catalog(write("Image,Id,split\n1.jpg,a,train\n2.jpg,a,train\n1.jpg,b,test\n2.jpg,b,test\n"))
    assert catalog.table.set_index("path").identity.to_dict() == {
        "test/1.jpg": "b",
        "train/1.jpg": "a",
        "train/2.jpg": "a",
    }
    assert list(catalog.skipped) == ["2.jpg"]


def test_a_file_named_for_a_split_reads_that_split(photos, write):
    base = photos("train/a.jpg", "train/b.jpg", "test/a.jpg", "test/b.jpg")
    assert load_catalog(write(LABELS, "test.csv")).root == base / "test"


def test_absolute_paths_here_and_from_another_computer(photos, write):
    base = photos("far/x/a.jpg", "far/y/b.jpg") / "far"
    here = load_catalog(write(f"Image,Id\n{base}/x/a.jpg,w\n{base}/y/b.jpg,w\n"))
    assert all((here.root / path).exists() for path in here.table.path) and len(here.table) == 2
    file = write("Image,Id\nQ:\\me\\x\\a.jpg,w\nQ:\\me\\y\\b.jpg,w\n")
    assert load_catalog(file, DataOptions(images=str(base))).table.path.tolist() == ["x/a.jpg", "y/b.jpg"]


def test_a_few_missing_images_are_listed(photos, write):
    photos("a.jpg", "b.jpg")
    catalog = load_catalog(write(LABELS + "c.jpg,w\n"))
    assert len(catalog.table) == 2 and catalog.skipped == {"c.jpg": "the file is missing"}


def test_mostly_missing_images_say_where_they_were_looked_for(photos, write):
    photos("test/a.jpg", "test/b.jpg")
    with pytest.raises(InputError, match=r"2 of the 2 images.*Looked in.*train_images.*--images"):
        load_catalog(write(LABELS, "train.csv"))
