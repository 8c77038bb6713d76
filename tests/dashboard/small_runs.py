"""Small real runs, trained in this process."""

import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
from streamlit.testing.v1 import AppTest

import miner
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell.navigation import PAGES
from miner.runs.run import Run
from miner.runs.status import read_status

ROOT = Path(__file__).parents[2]

# Names that Markdown, HTML, plotly or a spreadsheet would act on. Every file system takes them in a label file.
ODD_NAMES = ["<img src=x onerror=window.hit=1>", "**bold** [a](b) :red[c]", "=1+cmd|x", "<b>%{z}&amp;"]


def own_loop(folder, *, items=24, epochs=3, refresh_every=2, refresh=True, text="item", **miner_options):
    """A loop over fixed embeddings of texts, two an identity, whose epochs do nothing but mine."""
    rng = np.random.default_rng(0)
    embeddings = np.repeat(rng.normal(size=(items // 2, 8)), 2, axis=0) + rng.normal(0, 0.5, (items, 8))
    pair_miner = miner.PairMiner(np.arange(items) // 2, mode="lap" if refresh else "random", **miner_options)
    texts = [f"{text} {n}" for n in range(items)]
    with miner.watch(folder, pair_miner, texts=texts, refresh_every=refresh_every) as monitor:
        for epoch in range(1, epochs + 1):
            if refresh and monitor.refresh_due():
                monitor.refresh(embeddings)
            monitor.next_epoch()
            monitor.end_epoch(**{ODD_NAMES[3]: 1 / epoch})
    return Run.open(folder)


def view_of(run, epoch=None):
    return RunView(run, read_status(run), epoch)


def open_page(script, app=None, **parameters):
    """Run a page without a browser, in a new tab or in `app`'s."""
    app = (app or AppTest.from_file(ROOT / "app.py", default_timeout=60)).switch_page(script)
    app.query_params.clear()
    app.query_params.update(parameters)
    # A new tab searches every installed package for components, which takes longer than most pages.
    with patch("importlib.metadata.distributions", list):
        assert not app.run().exception
    return app


def open_every_page(**parameters):
    """Each page's HTML."""
    app, pages = None, {}
    for page in PAGES:
        app = open_page(page.script, app, **parameters)
        pages[page.script] = html_of(app)
    return pages


def html_of(app):
    """The page's own HTML, with what it sent to its components."""
    blocks = [element.proto.body for element in app.get("html") if not element.proto.body.startswith("<style>")]
    return "\n".join(blocks + [element.proto.json for element in app.get("bidi_component")])


def copy_of(run, name):
    copy = Run.open(shutil.copytree(run.folder, run.folder.with_name(name)))
    with copy.transaction() as database:
        database.execute("UPDATE status SET uid = ?", (name,))
    return copy
