"""New run, in a real browser."""

from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from miner.runs.launch import create_run
from miner.runs.run import Run
from miner.runs.settings import Settings, read_settings
from miner.runs.status import read_status, update_status
from tests.dashboard.browser import DRAWN, control, field, press, stop_miner


def choose(tab, label, option):
    """A list closes when the page scrolls, so the page must have settled before it is opened."""
    tab.wait_for_function(DRAWN)
    field(tab, label).scroll_into_view_if_needed()
    tab.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    field(tab, label).click()
    tab.get_by_role("option", name=option).click()


def test_the_form_is_filled_remembered_and_started_once(visit, live, labels, runs):
    tab = visit("New_run?run=live")
    field(tab, "Folder or label file").fill(f'"{labels.parent / "images"}"')
    press(tab, "Inspect")
    expect(tab.locator(".pm-finding")).to_contain_text("A run would train on")
    press(tab, "Browse")
    dialog = tab.get_by_role("dialog")
    press(dialog, "id03")
    expect(dialog).to_contain_text("4 images")
    press(dialog, "Use this folder")
    expect(field(tab, "Folder or label file")).to_have_value(str(labels.parent / "images" / "id03"))
    press(tab, "Browse")
    dialog.locator(".pm-trail").get_by_role("link", name=labels.parent.name, exact=True).click()
    press(dialog, "labels.csv")
    expect(field(tab, "Folder or label file")).to_have_value(str(labels))

    tab.get_by_text("How to read the data").click()
    choose(tab, "Identity column", "Id")
    tab.get_by_text("Open every image now").click()
    expect(tab.get_by_text("missing or broken")).to_be_visible()
    choose(tab, "Pairs", "Random")
    field(tab, "Input size").fill("16")
    tab.get_by_text("More settings").click()
    choose(tab, "Device", "cpu")

    press(tab, "How it works")
    expect(tab.get_by_role("heading", name="How it works")).to_be_visible()
    press(tab, "New run")
    expect(field(tab, "Input size")).to_have_value("16")
    field(tab, "Epochs").fill("7")
    control(tab, "Start training").dblclick()
    expect(tab.get_by_role("heading", name="Overview")).to_be_visible()
    (folder,) = runs.glob(f"{labels.parent.name}*")
    stop_miner(Run.open(folder))
    typed = {"identity_column": "Id", "mode": "random", "size": "16", "device": "cpu", "epochs": 7}
    assert read_settings(Run(folder).settings_file, automatic=False) == Settings(data=str(labels), **typed)


def test_a_failed_run_is_edited_and_retried(visit, labels, runs):
    failed = create_run(runs / "retried", Settings(data=str(labels), val=str(runs / "nowhere"), size="16", epochs=9))
    update_status(failed, state="failed", error="--val is gone.")
    uid = read_status(failed).uid
    tab = visit("?run=retried")
    press(tab, "Edit and retry")
    expect(tab.locator(".pm-advice")).to_contain_text("“Validation data” is gone.")
    press(tab, "Start training")
    expect(tab.locator(".st-key-outcome-page")).to_contain_text("nowhere")
    assert read_status(failed).uid == uid

    field(tab, "Validation data").fill("")
    press(tab, "Start training")
    expect(tab.get_by_role("heading", name="Overview")).to_be_visible()
    stop_miner(failed)
    assert read_status(failed).uid != uid
    assert read_settings(failed.settings_file, automatic=False) == Settings(data=str(labels), size="16", epochs=9)


def test_embeddings_are_audited(visit, labels, runs, tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "mine.npy", np.repeat(rng.normal(size=(20, 8)), 4, axis=0) + rng.normal(0, 0.1, (80, 8)))
    tab = visit("New_run")
    press(tab, "Audit my own embeddings")
    field(tab, "Embeddings file").fill(str(tmp_path))
    tab.locator("[class*=st-key-action-browse-embeddings]").get_by_role("button").first.click()
    dialog = tab.get_by_role("dialog")
    press(dialog, "Home folder")
    expect(dialog.locator(".pm-trail .pm-name").last).to_have_text(Path.home().name)
    tab.go_back()
    press(dialog, "mine.npy")
    expect(field(tab, "Embeddings file")).to_have_value(str(tmp_path / "mine.npy"))
    field(tab, "Folder or label file").fill(str(labels))
    field(tab, "Run name").fill("audited")
    press(tab, "Start audit")
    expect(tab.locator(".pm-finding")).to_contain_text("Found no likely label error")
    assert read_status(Run.open(runs / "audited")).audit
