import pytest

from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError

MARKET = ["0000_c3s1_000111_00.png", "-1_c1s1_000100_00.png", "0007_c1s1_000100_00.png", "0007_c2s1_000100_00.png"]


def scored_as(file, **options):
    return load_catalog(file, DataOptions(**options), check_files=False).table.scored_as.tolist()


@pytest.mark.parametrize(("yes", "no"), [("True", "False"), ("1.0", "0.0"), ("yes", "no")])
def test_query_and_gallery_flags_are_read(write, yes, no):
    rows = f"a,w,,\nb,w,{yes},{no}\nc,w,{no},{yes}\nd,w,{yes},{yes}\ne,w,{no},{no}\nf,w,{yes},"
    expected = ["", "query", "gallery", "both", "neither", "query"]
    assert scored_as(write(f"path,label,is_query,is_gallery\n{rows}")) == expected
    assert scored_as(write(f"path,label,q,g\n{rows}"), query_column="q", gallery_column="g") == expected


def test_with_one_flag_the_other_is_its_opposite(write):
    assert scored_as(write("path,label,is_query\na,w,\nb,w,1\nc,w,0")) == ["", "query", "gallery"]
    assert scored_as(write("path,label,part\nb,w,probe\nc,w,gallery"), query_column="part") == ["query", "gallery"]


def test_a_flag_that_is_neither_yes_nor_no_is_an_error(write):
    with pytest.raises(InputError, match="row 3: is_query is 'maybe'"):
        scored_as(write("path,label,is_query\na,w,1\nb,w,maybe"))


@pytest.mark.parametrize("layout", ["prefix", "folders", "label file"])
def test_market_names_give_distractors_and_cameras(photos, write, layout):
    paths = [f"{name.split('_')[0]}/{name}" if layout == "folders" else name for name in MARKET]
    source = str(photos(*paths))
    if layout == "label file":
        source = write("path,pid\n" + "".join(f"{name},{name.split('_')[0]}\n" for name in MARKET))
    catalog = load_catalog(source, DataOptions(identity_prefix=layout == "prefix"))
    assert catalog.camera_rule
    assert catalog.table[["identity", "encounter", "scored_as"]].to_numpy().tolist() == [
        ["", "c1", ""],
        ["", "c3", "distractor"],
        ["0007", "c1", ""],
        ["0007", "c2", ""],
    ]


def test_the_users_own_encounters_win_over_cameras(photos):
    catalog = load_catalog(str(photos(*MARKET)), DataOptions(identity_prefix=True, encounter=r"s\d"))
    assert not catalog.camera_rule and set(catalog.table.encounter) == {"s1"}


def test_among_other_names_0000_is_an_identity(photos):
    catalog = load_catalog(str(photos("0000_1.png", "0001_c1.png", "0001_c2.png")), DataOptions(identity_prefix=True))
    assert catalog.table.identity.tolist() == ["0000", "0001", "0001"] and not catalog.camera_rule
