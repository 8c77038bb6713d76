"""The real command, in this process, which has loaded torch already."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import pandas as pd

from miner.cli import main


def run_command(*arguments, expect=0):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        code = main(list(map(str, arguments)))
    assert code == expect, err.getvalue()
    return SimpleNamespace(out=out.getvalue(), err=err.getvalue())


def evaluated(run, data, *flags):
    return json.loads(run_command("evaluate", run.folder, data, "--json", *flags).out)


def identified(run, data, *flags):
    """The table, indexed by image, and the report."""
    file = run.folder / "matches.csv"
    report = json.loads(run_command("identify", run.folder, data, "-o", file, "--json", *flags).out)
    return pd.read_csv(file, keep_default_na=False, index_col="image"), report
