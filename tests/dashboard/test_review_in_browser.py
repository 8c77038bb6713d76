"""Review, Compare and Identify, in a real browser."""

import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from miner.runs.history import read_epochs, read_images
from miner.runs.run import Run
from miner.runs.status import read_status
from miner.runs.verdicts import add_verdict, read_labelled_images, read_verdicts
from tests.dashboard.small_runs import ODD_NAMES, train
from tests.sample_data import wait_until


@pytest.fixture(scope="module")
def mislabelled(runs, labels):
    """A run with a copy of one of id19's images filed under id07."""
    shutil.copy(labels.parent / "images" / "id19" / "0.png", labels.parent / "images" / "copy.png")
    file = labels.with_name("mislabelled.csv")
    file.write_text(labels.read_text() + "copy.png,id07\n")
    return train(runs / "mislabelled", file, epochs=3, val_fraction=0.2)


def test_a_key_gives_a_verdict_that_is_exported_and_can_be_undone(visit, mislabelled):
    tab = visit("Review?run=mislabelled&kind=duplicate")
    expect(tab.locator(".pm-large img").first).to_have_attribute("alt", "copy.png")
    tab.keyboard.press("x")
    expect(tab.get_by_text("copy.png is left out")).to_be_visible()
    assert read_labelled_images(mislabelled).query("role == 'excluded'")["path"].tolist() == ["copy.png"]

    with tab.expect_download() as download:
        tab.get_by_role("button", name="Corrected labels").click()
    exported = pd.read_csv(io.BytesIO(download.value.path().read_bytes()))
    assert (list(exported.columns), len(exported)) == (["Image", "Id"], 80)

    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator(".pm-large img").first).to_have_attribute("alt", "copy.png")
    assert not read_verdicts(mislabelled)


def test_a_merge_in_an_opened_pair_points_out_a_contradiction_in_plain_text(visit, run, runs):
    judged = Run.open(shutil.copytree(run.folder, runs / "judged"))
    add_verdict(judged, "different", 1, 5)
    tab = visit("Hardest_pairs?run=judged&pair=0-4")
    tab.get_by_role("button", name="Same: merge identities").first.click()
    expect(tab.get_by_role("dialog").locator(".pm-notice")).to_contain_text(f"“{ODD_NAMES[0]}” and “{ODD_NAMES[1]}”")
    assert read_labelled_images(judged)["identity"][:8].nunique() == 1
    assert tab.evaluate("window.hit") is None


def test_one_button_trains_a_control_and_compares_it(visit, mislabelled, runs):
    tab = visit("Compare?run=mislabelled")
    tab.get_by_role("button", name="Fork a control").click()
    tab.get_by_role("button", name="Start", exact=True).click()
    wait_until((runs / "mislabelled-random" / "run.sqlite").exists)
    control = Run.open(runs / "mislabelled-random")
    wait_until(lambda: not read_status(control).active)
    assert read_epochs(control)["mode"].tolist() == ["random"] * 3
    expect(tab.locator(".pm-notice")).to_contain_text("After epoch 3")
    expect(tab.locator(".pm-table tbody tr")).to_have_text(["modelaprandom"])


def test_dropped_photos_are_identified(visit, run):
    image = read_images(run).iloc[5]
    tab = visit(f"Identify?run={run.name}")
    photo = {"name": "=<b>.png", "mimeType": "image/png", "buffer": Path(image.root, image.path).read_bytes()}
    tab.set_input_files("input[type=file]", photo)
    captions = tab.locator(".pm-match figcaption")
    expect(captions).to_have_count(6)
    assert captions.all_text_contents()[:2] == ["=<b>.png", f"{ODD_NAMES[1]}1.00"]
