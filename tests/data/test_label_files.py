import openpyxl
import pytest

from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError

CLEAN = "Image,Id\nx/a.jpg,007\nx/b.jpg,7\nx/c.jpg,NA\nx/d.jpg,new_whale\nx/e.jpg,Zoé B\n"
IDENTITIES = {"x/a.jpg": "007", "x/b.jpg": "7", "x/c.jpg": "NA", "x/d.jpg": "", "x/e.jpg": "Zoé B"}


def read(file, **options):
    return load_catalog(str(file), DataOptions(**options), check_files=False)


def identities(file, **options):
    return read(file, **options).table.set_index("path").identity.to_dict()


def workbook(path, **rows_by_sheet):
    book = openpyxl.Workbook()
    for name, rows in rows_by_sheet.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


SAVED = {
    "clean": CLEAN,
    **{encoding: CLEAN.encode(encoding) for encoding in ("cp1252", "utf-16", "utf-32")},
    "no header": CLEAN.removeprefix("Image,Id\n"),
    "no header, a title and a footer": CLEAN.replace("Image,Id", "Whales") + "Total,5\n",
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "header case and spaces": CLEAN.replace("Image,Id", " IMAGE , id "),
    "spaces": CLEAN.replace(",", " , ").replace("é B", "e\u0301\xa0B"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,\n\n"),
    "title": "Whales, 2019; by image\nImage\n\n" + CLEAN,
    "excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "backslashes": CLEAN.replace("x/", ".\\x\\"),
    "trailing delimiters": CLEAN.replace("\n", ",,\n"),
    "footer": CLEAN + "Total,5\n",
    "joined files": CLEAN.replace("x/c", "Image,Id\nx/c"),
    "repeated row": CLEAN + "x/a.jpg,007\n",
    **{f"unknown as {word!r}": CLEAN.replace("new_whale", word) for word in ("", "new_individual", "Unknown")},
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(write, text):
    assert identities(write(text)) == IDENTITIES


@pytest.mark.parametrize(
    "text",
    [
        "image,species,individual_id\na.jpg,orca,w\nb.jpg,orca,w",
        "image_id,identity,path\n1,w,a.jpg\n2,w,b.jpg",
        "label,path,split,is_query,category\nw,a.jpg,train,,shoe\nw,b.jpg,train,,shoe",
        "id,File name,name\n1,a.jpg,w\n2,b.jpg,w",
    ],
)
def test_the_usual_columns_are_recognised(write, text):
    assert identities(write(text)) == {"a.jpg": "w", "b.jpg": "w"}


def test_any_other_columns_can_be_named(write):
    file = write("Katalog\nFoto;Tier;Seite;Tag\na.jpg;Bella;Links;3\n")
    catalog = read(file, image_column="foto", identity_column="Tier", view="seite", encounter="Tag")
    assert catalog.table.iloc[0, :5].tolist() == ["a.jpg", "Bella", "", "links", "3"]


def test_splits_come_from_a_column_but_folds_do_not(write):
    assert read(write("path,id,split\na,1,Training\nb,1,validation\nc,1,")).table.split.tolist() == ["train", "val", ""]
    folds = read(write("path,id,split\na,1,0\nb,1,1"))
    assert set(folds.table.split) == {""} and "names no split" in folds.notes[0]


def test_identities_may_be_absent_when_not_needed(write):
    table = load_catalog(write("Image\na.jpg\n"), labelled=False, check_files=False).table
    assert table.identity.tolist() == [""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("Image,Id\n", "no rows"),
        ("a.jpg,w,x\nb.jpg,w,y\n", "'column 2' or 'column 3'.*--identity-column"),
        ("Foto;Tier\na.jpg;w\n", "Foto, Tier.*--image-column"),
        ("Image,Tier\na.jpg,w\n", "--identity-column"),
        ("Image,Id,Label\na.jpg,1,x\nb.jpg,1,x\n", "'Id' or 'Label'"),
        ("Image,Id,Id\na.jpg,1,2\n", "two different columns"),
        ("Image,Id\na.jpg,Smith, J\n", "row 2: 3 cells"),
        ('Image,Id,Note\na.jpg,w,"5 m\nb.jpg,w,\n', "row 2: a quote"),
        ("Image,Id,split\na.jpg,w,train\nb.jpg,w,tset\n", "row 3: 'tset'"),
        (b"\x93NUMPY\x01\x00v\x00", "not text"),
        ('[{"image": "a.jpg"}]', "holds JSON"),
    ],
)
def test_a_bad_or_ambiguous_file_is_named_with_the_cause(write, text, cause):
    with pytest.raises(InputError, match=rf"labels\.csv.*{cause}"):
        read(write(text))


def test_too_many_rows_are_refused(write, monkeypatch):
    monkeypatch.setattr("miner.data.sheets.rows.MAX_ROWS", 10)
    with pytest.raises(InputError, match="over the limit of 10"):
        read(write("Image,Id\n" + "a.jpg,w\n" * 200))


def test_an_image_under_two_identities_is_reported_and_trusted_for_neither(write):
    catalog = read(write("Image,Id\na.jpg,w1\nb.jpg,w1\na.jpg,w2\n"))
    assert catalog.table.identity.tolist() == ["", "w1"]
    assert "a.jpg (w1 and w2)" in catalog.notes[0]


def test_an_image_in_two_splits_is_not_trained_on(write):
    catalog = read(write("Image,Id,split\na.jpg,w,train\na.jpg,w,test\n"))
    assert catalog.table.split.tolist() == ["test"]
    assert "two splits" in catalog.notes[0]


def test_doubtful_identities_and_unused_views_are_pointed_out(write):
    notes = " ".join(read(write("Image,Id,side\na,Bella,\nb,bella,\nc,#N/A,\nd,1.2E+11,\n")).notes)
    assert all(text in notes for text in ("Bella and bella", "#N/A", "1.2E+11", "--view"))


def test_a_workbook_with_a_title_numbers_and_merged_cells(tmp_path):
    file = tmp_path / "labels.xlsx"
    rows = [["Herd"], [], ["Photo", "Individual"], ["a.jpg", 7], ["b.jpg"], ["c.jpg", "007"], ["d.jpg"]]
    book = workbook(file, about=[["Made in 2020"]], labels=rows)
    book["labels"].merge_cells("B4:B5")
    book.save(file)
    assert identities(file) == {"a.jpg": "7", "b.jpg": "7", "c.jpg": "007", "d.jpg": ""}


def test_bad_workbooks(tmp_path, write):
    rows = [["Image", "Id"], ["a.jpg", "w"]]
    workbook(tmp_path / "two.xlsx", north=rows, south=rows)
    with pytest.raises(InputError, match="north, south"):
        read(tmp_path / "two.xlsx")
    with pytest.raises(InputError, match="not a readable workbook"):
        read(write(CLEAN, "renamed.xlsx"))
