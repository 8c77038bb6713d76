import pytest

from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError


def read(folder, *columns, **options):
    table = load_catalog(str(folder), DataOptions(**options)).table
    return {row[0]: row[1] if len(row) == 2 else row[1:] for row in table[["path", *columns]].itertuples(False, None)}


def test_nested_folders_name_the_identity(photos):
    folder = photos("greek/c1/a.png", "latin/c1/a.PNG", "007/x.jpg", "7/x.jpg", "new_whale/x.jpg")
    assert read(folder, "identity") == {
        "007/x.jpg": "007",
        "7/x.jpg": "7",
        "greek/c1/a.png": "greek/c1",
        "latin/c1/a.PNG": "latin/c1",
        "new_whale/x.jpg": "",
    }


@pytest.mark.parametrize(
    ("top", "split"),
    [
        ("Validation", "val"),
        ("TEST", "test"),
        ("bounding_box_test", "test"),
        ("query", "query"),
        ("Gallery set", "gallery"),
    ],
)
@pytest.mark.parametrize("wrapper", ["", "download/cows/"])
def test_top_folders_are_splits_and_no_part_of_the_identity(photos, top, split, wrapper):
    trained, other = f"{wrapper}training_images/a/1.jpg", f"{wrapper}{top}/a/1.jpg"
    assert read(photos(trained, other), "identity", "split") == {trained: ("a", "train"), other: ("a", split)}


@pytest.mark.parametrize("name", ["Val", "train"])
def test_an_identity_may_be_named_like_a_split(photos, name):
    assert read(photos(f"{name}/1.jpg", "bob/1.jpg"), "identity", "split")[f"{name}/1.jpg"] == (name, "")


def test_a_folder_beside_the_splits_is_passed_over_with_a_note(photos):
    catalog = load_catalog(str(photos("train/a/1.jpg", "test/1.jpg", "masks/a/1.png")))
    assert catalog.table[["path", "identity"]].to_numpy().tolist() == [["test/1.jpg", ""], ["train/a/1.jpg", "a"]]
    assert "masks" in catalog.notes[0]


def test_clutter_is_passed_over_and_unknown_formats_are_counted(photos):
    folder = photos("a/1.jpg", "a/._1.jpg", "__MACOSX/a/1.jpg", ".trash/1.jpg", "a/Thumbs.db", "a/2.CR2")
    catalog = load_catalog(str(folder))
    assert catalog.table.path.tolist() == ["a/1.jpg"]
    assert [".cr2 (1)" in note for note in catalog.notes] == [True]


def test_links_are_followed_but_not_round_a_loop(photos):
    folder = photos("data/a/1.jpg", "elsewhere/1.jpg") / "data"
    (folder / "b").symlink_to(folder.parent / "elsewhere")
    (folder / "a/loop").symlink_to(folder)
    assert read(folder, "identity") == {"a/1.jpg": "a", "b/1.jpg": "b"}


def test_a_flat_folder_needs_the_prefix_option_unless_labels_are_not_needed(photos):
    folder = photos("0002_c1s1.jpg", "-1_c1s1.jpg", "0000_c2s1.jpg", "big bella-3.jpg")
    with pytest.raises(InputError, match="--identity-prefix"):
        load_catalog(str(folder))
    assert list(read(folder, "identity", identity_prefix=True).values()) == ["", "", "0002", "big bella"]
    assert set(load_catalog(str(folder), labelled=False).table.identity) == {""}


def test_a_kaggle_download_points_to_its_label_file(photos, write):
    write("Image,Id\n1.jpg,a\n", "train.csv")
    with pytest.raises(InputError, match=r"train\.csv"):
        load_catalog(str(photos("train/1.jpg", "test/2.jpg")))


def test_views_and_encounters_from_file_names(photos):
    folder = photos("farm/1/1_LEFT.jpg", "farm/2/1_right.jpg", "farm/2/x.jpg")
    tags = read(folder, "identity", "view", "encounter", view="left|right", encounter=r"^(\d+)_")
    assert list(tags.values()) == [("farm/1", "left", "1"), ("farm/2", "right", "1"), ("farm/2", "", "")]


def test_a_folder_of_one_view_is_no_part_of_the_identity(photos):
    tags = read(photos("Wright/Left/1.jpg", "Wright/right/1.jpg"), "identity", "view", view="left|right")
    assert list(tags.values()) == [("Wright", "left"), ("Wright", "right")]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"view": "side"}, "matches no image name"),
        ({"view": "*_left*"}, "regular expression"),
        ({"image_column": "file"}, "for label files"),
        ({"box_margin": -1}, "--box-margin"),
        ({"boxes": "absent.csv"}, "absent.csv"),
    ],
)
def test_bad_options_are_named(photos, options, cause):
    with pytest.raises(InputError, match=cause):
        read(photos("a/1.jpg"), "identity", **options)


def test_sources_that_hold_no_data(tmp_path, photos):
    with pytest.raises(InputError, match="has no JPEG"):
        load_catalog(str(tmp_path))
    with pytest.raises(InputError, match="no file or folder"):
        load_catalog("")
    with pytest.raises(InputError, match="single image"):
        load_catalog(str(photos("1.jpg") / "1.jpg"))


def test_a_pasted_path_may_be_in_quotes(photos):
    folder = photos("a/1.jpg")
    assert load_catalog(f'"{folder}" ').root == folder
