import pytest

from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError


def boxes(source, file=None):
    return [box for _, box in load_catalog(str(source), DataOptions(boxes=file), check_files=False).crops()]


@pytest.mark.parametrize(
    "text",
    [
        "Image,Id,x0,y0,x1,y1\na,w,10,20.5,1045,60\nb,w,,,,",
        "label,path,x_1,x_2,y_1,y_2\nw,a,10,1045,20.5,60\nw,b,NaN,NaN,NaN,NaN",
        'path,identity,bbox\na,w,"[10, 20.5, 1035, 39.5]"\nb,w,',
        "path,identity,bbox\na,w,[  10.  20.5 1035.  39.5]\nb,w,nan",
        "Image,Id,x,y,width,height\na,w,10,20.5,1035,39.5\nb,w,0,0,0,0",
        "Image;Id;x0;y0;x1;y1\na;w;10;20,5;1.045;60\nb;w",
        'Image,Id,x0,y0,x1,y1\na,w,10,20.5,"1,045",60\nb,w',
        "Image;Id;x0;y0;x1;y1\na;w;10;20,5;1\xa0045,0;60\nb;w",
    ],
)
def test_every_form_of_box_gives_the_same_corners(write, text):
    assert boxes(write(text)) == [(10, 20.5, 1045, 60), None]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("10;20;1,045;60", "row 2: 1,045 could be thousands"),
        ("10;20;1.045;60", "row 2: 1.045 could be thousands"),
        ("10;20;5;60", "row 2: .* no area"),
        ("10;;50;60", "row 2: .* incomplete"),
        ("10;20;inf;60", "row 2: x1 is 'inf'"),
        ("0.1;0.2;0.5;0.6", "fractions"),
    ],
)
def test_a_doubtful_box_is_an_error(write, row, cause):
    with pytest.raises(InputError, match=cause):
        boxes(write(f"Image;Id;x0;y0;x1;y1\na.jpg;w;{row}\n"))


def test_a_boxes_file_may_spell_less_or_more_of_the_path(photos, write):
    folder = photos("data/w/a.jpg", "data/w/b.jpg", "data/w/c.jpg", "data/w/d.jpg") / "data"
    file = write("Image,x0,y0,x1,y1\nA.JPG,1,1,9,9\nC:\\data\\w\\b.jpg,2,2,9,9\nc,3,3,9,9\nv/d.jpg,4,4,9,9\n")
    assert boxes(folder, file) == [(1, 1, 9, 9), (2, 2, 9, 9), (3, 3, 9, 9), None]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1.jpg,1,1,9,9", "fits 2 images"),
        ("a/1.jpg,1,1,9,9\na/1.jpg,2,2,9,9", "row 3: a second, different box"),
        ("other.jpg,1,1,9,9", "none of the images"),
        ("a/1.jpg,,,,", "none of the images"),
    ],
)
def test_a_boxes_file_that_does_not_fit_is_an_error(photos, write, rows, cause):
    with pytest.raises(InputError, match=cause):
        boxes(photos("data/a/1.jpg", "data/b/1.jpg") / "data", write(f"Image,x0,y0,x1,y1\n{rows}\n"))


def test_two_animals_in_one_photo_keep_their_identities(write):
    file = write("Image,Id,x0,y0,x1,y1\na.jpg,calf,50,0,90,40\na.jpg,cow,0,0,40,40\n")
    assert load_catalog(file, check_files=False).table.identity.tolist() == ["cow", "calf"]


@pytest.mark.parametrize(
    "text",
    [
        "Photo,Animal,Box left,Box top,Box right,Box bottom\na,w,10,20,110,90",
        "Photo,Animal,bbox_xmin,bbox_xmax,bbox_ymin,bbox_ymax\na,w,10,110,20,90",
        "Photo,Animal,x (crop),y (crop),w (crop),h (crop)\na,w,10,20,100,70",
        'Photo,Animal,Bounding box\na,w,"(10, 20, 100, 70)"',
    ],
)
def test_box_headings_may_have_a_word_for_box_in_them(write, text):
    assert boxes(write(text)) == [(10, 20, 110, 90)]
    assert load_catalog(write(text), DataOptions(box_columns="none"), check_files=False).crops()[0][1] is None


@pytest.mark.parametrize("own_file", [False, True])
@pytest.mark.parametrize(
    ("cell", "box_format", "box", "said"),
    [
        ("30 20 38 26", None, (30, 20, 38, 26), "two corners:"),
        ("2 2 20 20", None, (2, 2, 22, 22), "--box-format xyxy"),
        ("2 2 39 29", None, (2, 2, 41, 31), "--box-format xyxy"),  # a little past the edge of 40 x 30
        ("30 20 8 6", None, (30, 20, 38, 26), ""),
        ("2 2 20 20", "xyxy", (2, 2, 20, 20), ""),
        ("30 20 38 26", "xywh", (30, 20, 68, 46), ""),
        ("20 10 8 6", "cxcywh", (16, 7, 24, 13), ""),
    ],
)
def test_a_bbox_cell_is_two_corners_only_if_nothing_else_fits(photos, write, own_file, cell, box_format, box, said):
    folder = photos("images/w/a.png") / "images"
    file = write(f"image,id,bbox\nw/a.png,w,[[{cell}]]")
    options = DataOptions(boxes=file if own_file else None, box_format=box_format)
    catalog = load_catalog(str(folder) if own_file else file, options)
    assert catalog.crops()[0][1] == box
    assert [said in note for note in catalog.notes] == [True] * bool(said)


def test_without_the_images_their_stated_sizes_tell_corners(write):
    catalog = load_catalog(write("image,id,bbox,width,height\na,w,300 200 380 260,400,300"), check_files=False)
    assert (catalog.crops()[0][1], catalog.box_format) == ((300, 200, 380, 260), "xyxy")


@pytest.mark.parametrize(
    ("chosen", "cause"), [("a,b", "four columns"), ("a,b,c,e", "no column 'e'"), ("a,a,c,d", "twice")]
)
def test_bad_box_columns_are_named(write, chosen, cause):
    with pytest.raises(InputError, match=cause):
        load_catalog(write("image,id,a,b,c,d\na,w,1,2,3,4"), DataOptions(box_columns=chosen), check_files=False)
