"""Small real runs, trained in this process."""

from pathlib import Path

import numpy as np
import pandas as pd
from streamlit.testing.v1 import AppTest

import miner
from miner.cli import main
from miner.dashboard.view import RunView
from miner.runs.recorder import Recorder
from miner.runs.records import EpochOutcome, record_images
from miner.runs.run import Run
from miner.runs.session import Session
from miner.runs.status import read_status

ROOT = Path(__file__).parents[2]

# Names that Markdown, HTML, plotly or a spreadsheet would act on. Every file system takes them in a label file.
ODD_NAMES = ["<img src=x onerror=window.hit=1>", "**bold** [a](b) :red[c]", "=1+cmd|x", "<b>%{z}&amp;"]


def train(folder, data, **flags):
    flags = {"size": 16, "val_fraction": 0, "device": "cpu"} | flags
    words = [word for name, value in flags.items() for word in (f"--{name.replace('_', '-')}", str(value))]
    assert main(["train", str(data), "--run", str(folder), *words]) == 0
    return Run.open(folder)


def own_loop(folder, *, items=24, epochs=3, cost="cosine", refresh_every=2, refresh=True, text="item"):
    """A loop over fixed embeddings of texts, two an identity, whose epochs do nothing but mine."""
    rng = np.random.default_rng(0)
    embeddings = np.repeat(rng.normal(size=(items // 2, 8)), 2, axis=0) + rng.normal(0, 0.5, (items, 8))
    table = pd.DataFrame(
        [(f"{text} {n}", str(n // 2), "train") for n in range(items)], None, ["path", "identity", "role"]
    )
    controls = {"mode": "lap" if refresh else "random", "hardness": 0.6}
    run = Run.create(folder, own_loop=True, metric="learned" if callable(cost) else cost, **controls)
    record_images(run, table)
    with Session(run) as session:
        pair_miner = miner.PairMiner(table["identity"], cost=cost)
        recorder = Recorder(session, pair_miner, table, refresh_every=refresh_every, disk_budget_mb=100)
        for epoch in range(1, epochs + 1):
            if refresh and recorder.refresh_due():
                recorder.refresh(embeddings)
            recorder.next_epoch()
            recorder.finish(EpochOutcome({ODD_NAMES[3]: 1 / epoch}))
    return run


def view_of(run, epoch=None):
    return RunView(run, read_status(run), epoch)


def open_page(script, **parameters):
    """Run a page without a browser."""
    app = AppTest.from_file(ROOT / "app.py", default_timeout=60).switch_page(script)
    app.query_params.update(parameters)
    assert not app.run().exception
    return app


def html_of(app):
    """The page's own HTML, with what it sent to its components."""
    blocks = [element.proto.body for element in app.get("html") if not element.proto.body.startswith("<style>")]
    return "\n".join(blocks + [element.proto.json for element in app.get("bidi_component")])
