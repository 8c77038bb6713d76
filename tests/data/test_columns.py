import re
import shlex

import pytest

from miner.data.catalog import load_catalog
from miner.data.inspection import inspect_catalog
from miner.data.options import DataOptions
from miner.errors import InputError


def read(file, labelled=True, **options):
    return load_catalog(file, DataOptions(**options), labelled=labelled, check_files=False)


@pytest.mark.parametrize(
    "text",
    [
        "Photo,Animal\na.jpg,7\nb.jpg,7",
        "7,a.jpg\n7,b.jpg",
        "a.jpg;7\nb.jpg;7",
        "a.jpg 7\nb.jpg 7",
        "1 a.jpg 7\n2 b.jpg 7",
        "a.jpg,train,7\nb.jpg,test,7",
        "Image Id\na.jpg 7\nb.jpg 7",
        "image_id class_id super_class_id path\n1 7 1 a.jpg \n2 7 1 b.jpg ",
        "2\nimage_name   item_id evaluation_status\na.jpg     7 train\nb.jpg     7 query",
        "path,name,label\na.jpg,a,7\nb.jpg,b,7",
    ],
)
def test_lists_with_other_headings_or_none_or_spaces_are_read(write, text):
    assert read(write(text)).table[["path", "identity"]].to_numpy().tolist() == [["a.jpg", "7"], ["b.jpg", "7"]]


def test_one_column_of_names_with_spaces_is_not_split(write):
    table = read(write("File name\nBella 1.jpg\nBella 2.jpg\n"), identity_prefix=True).table
    assert table[["path", "identity"]].to_numpy().tolist() == [["Bella 1.jpg", "Bella"], ["Bella 2.jpg", "Bella"]]


def test_without_a_header_a_column_goes_by_its_number(write):
    assert read(write("a.jpg,cat,Tom\nb.jpg,cat,Tom"), identity_column="3").table.identity.tolist() == ["Tom", "Tom"]


@pytest.mark.parametrize("heading", ["name", "id", "animal"])
def test_names_that_never_repeat_do_not_lose_to_a_class(write, heading):
    file = write(f"filename,{heading},class\n0.jpg,Tom,cat\n1.jpg,Kit,cat\n2.jpg,Rex,dog\n")
    with pytest.raises(InputError, match=rf"(?=.*'{heading}')(?=.*'class').*--identity-column"):
        read(file)
    assert read(file, labelled=False).table.identity.tolist() == [""] * 3


@pytest.mark.parametrize("heading", ["original_split", "Split (closed)", "phase"])
def test_a_split_is_found_under_any_heading(write, heading):
    file = write(f"path,identity,{heading}\na,w,train\nb,w,test\nc,w,NaN")
    assert read(file).table.split.tolist() == ["train", "test", ""]
    assert read(file, split_column="none").table.split.tolist() == [""] * 3


def test_several_split_columns_are_named_with_the_flag_that_chooses(write):
    text = "path,identity,split_open,split_closed\na,w,train,test\nb,w,test,train"
    with pytest.raises(InputError, match=r"'split_open' or 'split_closed'.*--split-column"):
        read(write(text))
    assert read(write(text), split_column="split_closed").table.split.tolist() == ["test", "train"]
    usual = read(write(text.replace("split_open", "split")))
    assert usual.table.split.tolist() == ["train", "test"]
    assert re.search("'split_closed'.*'split'.*--split-column", usual.notes[0])


@pytest.mark.parametrize(
    ("heading", "cells", "flag", "column", "values"),
    [
        ("is_training_image", ("1", "0"), "split_column", "split", ["train", "test"]),
        ("is_val", ("False", "True"), "split_column", "split", ["train", "val"]),
        ("probe", ("yes", "no"), "query_column", "scored_as", ["query", "gallery"]),
        ("in_gallery", ("1", "0"), "gallery_column", "scored_as", ["gallery", "query"]),
        ("mask", ("m/a.png", "m/b.png"), "image_column", "path", ["m/a.png", "m/b.png"]),
        ("camera", ("1", "2"), "encounter", "encounter", ["1", "2"]),
    ],
)
def test_an_unused_column_gets_a_note_whose_flag_uses_it(write, heading, cells, flag, column, values):
    file = write(f"path,identity,{heading}\na.jpg,w,{cells[0]}\nb.jpg,w,{cells[1]}")
    (note,) = read(file).notes
    assert repr(heading) in note and f"--{flag.replace('_', '-')}" in note
    assert read(file, **{flag: heading}).table[column].tolist() == values


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("head_x1,head_x2,head_y1,head_y2", "10,50,20,60"),
        ("x_center,y_center,width,height", "30,40,40,40"),
        ("links,oben,breite,höhe", "10,20,40,40"),
        ("region", "10 20 40 40"),
    ],
)
def test_unused_boxes_get_a_note_whose_flag_uses_them(write, headings, cells):
    file = write(f"path,identity,{headings}\na.jpg,w,{cells}")
    unused = read(file)
    (chosen,) = shlex.split(unused.notes[0].partition("--box-columns")[2].removesuffix("."))
    assert unused.crops()[0][1] is None
    assert read(file, box_columns=chosen).crops()[0][1] == (10, 20, 50, 60)


def test_a_column_that_divides_each_class_may_be_the_identity(write):
    rows = (f"{image}.jpg,{'cat' if image < 4 else 'dog'},tag{image // 2}" for image in range(8))
    (note,) = read(write("image,class,tag\n" + "\n".join(rows))).notes
    assert "'tag'" in note and "--identity-column" in note


def test_the_inspection_lists_each_columns_role_and_the_encoding(write):
    text = ",Photo,Animal,file name,Side,Notes,Notes,\n0,x/a.jpg,Søren,a.jpg,left,54°N,Léa,\n"
    catalog = read(write(text.encode("cp1252")), view="side", image_column="Photo")
    inspection = inspect_catalog(catalog, read_images=False, val_fraction=0.1, seed=0)
    assert catalog.table.identity.tolist() == ["Søren"]
    assert inspection.to_json()["columns"] == [
        {
            "file": "labels.csv",
            "encoding": "cp1252",
            "roles": {"image": ["Photo"], "view": ["Side"], "identity": ["Animal"]},
            "unused": ["column 1", "file name", "Notes", "Notes"],
        }
    ]
    assert re.search(r"read as cp1252 text\n +image +Photo\n(.*\n)* +unused +column 1, file", inspection.to_text())


@pytest.mark.parametrize(
    ("name", "encoding"), [("Белла", "cp1251"), ("さくら", "cp932"), ("Ñ#$%&* ±~", "utf-8"), ("太郎", "utf-16")]
)
def test_names_survive_the_usual_encodings(write, name, encoding):
    text = "Image,Id\n" + "".join(f"{number}.jpg,{name}\n" for number in range(8))
    assert set(read(write(text.encode(encoding))).table.identity) == {name}


@pytest.mark.parametrize(("name", "kind"), [("a.json", "JSON"), ("a.npy", "NumPy"), ("a.zip", "archive")])
def test_another_kind_of_file_is_called_what_it_is(write, name, kind):
    with pytest.raises(InputError, match=kind):
        read(write("Image,Id\na.jpg,w", name))
