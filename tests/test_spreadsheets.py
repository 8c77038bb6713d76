import csv
import io

import pandas as pd
import pytest

from miner.spreadsheets import to_csv, unguarded


@pytest.mark.parametrize("text", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", " =1", "\tx"])
def test_formulas_become_text(text):
    assert list(csv.reader(to_csv(pd.DataFrame({"name": [text]})).splitlines())) == [["name"], ["'" + text]]


def test_other_text_and_numbers_are_unchanged():
    names = ["007", "-1", "+2.5", 'a,"b"', "a=b", "NA"]
    rows = list(csv.reader(to_csv(pd.DataFrame({"name": names, "cost": -0.5})).splitlines()))
    assert rows[1:] == [[name, "-0.5"] for name in names]


def test_guarded_text_reads_back_as_it_was():
    names = pd.DataFrame({"name": ["=a", "-b.jpg", "'c", "@d"]})
    assert unguarded(pd.read_csv(io.StringIO(to_csv(names)))).equals(names)


def test_columns_may_share_a_name():
    assert to_csv(pd.DataFrame([["=a", "b", 1]], columns=["Notes", "Notes", "n"])) == "Notes,Notes,n\n'=a,b,1\n"
