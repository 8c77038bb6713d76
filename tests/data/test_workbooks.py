import zipfile

import openpyxl
import pytest

from miner.data.catalog import load_catalog
from miner.errors import InputError

ODS = """<?xml version="1.0" encoding="UTF-8"?>
<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
 xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0" xmlns:text="urn:oasis:names:tc:opendocument:xmlns:text:1.0">
<office:body><office:spreadsheet><table:table table:name="Herd">{}</table:table></office:spreadsheet></office:body>
</office:document-content>"""  # noqa: E501
EMPTY_ROWS = (
    '<table:table-row table:number-rows-repeated="1048000">'
    '<table:table-cell table:number-columns-repeated="16384"/></table:table-row>'
)


def identities(file):
    return load_catalog(str(file), check_files=False).table.identity.tolist()


def cell(text, attributes=""):
    return f'<table:table-cell office:value-type="string" {attributes}><text:p>{text}</text:p></table:table-cell>'


def row(*cells):
    return f"<table:table-row>{''.join(cells)}</table:table-row>"


def write_ods(file, last_row=""):
    rows = [
        row(cell("Photo"), cell("Id")),
        row(cell("a.jpg"), cell("Zoé", 'table:number-rows-spanned="2"')),
        row(cell("b.jpg"), "<table:covered-table-cell/>"),
        row(cell("c.jpg"), "<table:table-cell/>"),
    ]
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", ODS.format("".join([*rows, EMPTY_ROWS, last_row])))
    return file


def write_xlsx(file, stray, value=" "):
    book = openpyxl.Workbook()
    for cells in (["Image", "Id"], ["a.jpg", "w"], ["b.jpg", "w"]):
        book.active.append(cells)
    book.active[stray] = value
    book.active[stray].font = openpyxl.styles.Font(bold=True)
    book.save(file)
    return file


def test_an_opendocument_sheet_with_merged_cells(tmp_path):
    assert identities(write_ods(tmp_path / "a.ods")) == ["Zoé", "Zoé", ""]


@pytest.mark.parametrize(("stray", "value"), [("XFD5", " "), ("A100000", " "), ("XFD1048576", None)])
def test_a_stray_cell_that_costs_little_is_passed_over(tmp_path, stray, value):
    assert identities(write_xlsx(tmp_path / "a.xlsx", stray, value)) == ["w", "w"]


@pytest.mark.parametrize(("column", "number"), [("Z", 1048576), ("XFD", 5000)])
def test_a_far_stray_cell_is_refused_with_its_place(tmp_path, column, number):
    with pytest.raises(InputError, match=f"row {number:,} and column {column} "):
        identities(write_xlsx(tmp_path / "a.xlsx", f"{column}{number}"))


def test_a_far_stray_cell_in_an_opendocument_sheet_is_refused(tmp_path):
    stray = row('<table:table-cell table:number-columns-repeated="25"/>', cell(" "))
    with pytest.raises(InputError, match="row 1,048,005 and column Z "):
        identities(write_ods(tmp_path / "a.ods", stray))
