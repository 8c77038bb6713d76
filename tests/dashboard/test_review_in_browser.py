"""Review, an opened pair, Compare and Identify, in a real browser."""

import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from pillow_heif import from_pillow
from playwright.sync_api import expect

from miner.runs.history import read_epochs, read_images
from miner.runs.run import Run
from miner.runs.status import read_status
from miner.runs.verdicts import add_verdict, read_labelled_images, read_verdicts
from tests.dashboard.browser import control, field, press, stop_miner
from tests.dashboard.small_runs import ODD_NAMES, copy_of
from tests.sample_data import train, wait_until, write_folder

COPIES = 3


@pytest.fixture(scope="module")
def mislabelled(runs, labels):
    """A run with copies of three images, filed under id07."""
    for number in range(COPIES):
        shutil.copy(labels.parent / "images" / f"id1{number}" / "0.png", labels.parent / "images" / f"x{number}.png")
    file = labels.with_name("mislabelled.csv")
    file.write_text(labels.read_text() + "".join(f"x{number}.png,id07\n" for number in range(COPIES)))
    return train(runs / "mislabelled", file, epochs=3, val_fraction=0.4)


def answer(place, label):
    """A verdict's button, whose name ends with its key."""
    return place.get_by_role("button", name=re.compile(f"^{re.escape(label)} ?.$"))


def download(tab, button):
    with tab.expect_download() as downloaded:
        press(tab, button)
    return pd.read_csv(io.BytesIO(downloaded.value.path().read_bytes()), keep_default_na=False)


def test_a_held_key_answers_one_suspect_and_undo_brings_it_back_after_a_reload(visit, mislabelled):
    run = copy_of(mislabelled, "reviewed")
    tab = visit("Review?run=reviewed")
    tab.get_by_role("link", name="Duplicate images").click()
    expect(tab.locator(".pm-question")).to_have_text("Are these two copies of one image?")
    press(tab, "Next →")
    expect(tab.locator(".pm-pager")).to_contain_text("2 of ")
    left = tab.locator(".pm-large img").first
    suspect = left.get_attribute("alt")

    tab.keyboard.down("y")
    expect(tab.locator(".pm-last-verdict")).to_contain_text(f"Excluded {suspect}")
    for _ in range(5):
        tab.keyboard.down("y")
    tab.keyboard.up("y")
    expect(answer(tab, "Undo")).to_be_in_viewport()
    exported = download(tab, "Corrected labels")
    assert (list(exported.columns), len(exported)) == (["Image", "Id"], 80 + COPIES - 1)
    assert read_labelled_images(run).query("role == 'excluded'")["path"].tolist() == [suspect]

    tab = visit("Review?run=reviewed&kind=duplicate")
    answer(tab, "Undo").click()
    expect(tab.locator(".pm-pager")).to_contain_text("2 of ")
    expect(tab.locator(".pm-large img").first).to_have_attribute("alt", suspect)
    assert not read_verdicts(run)

    answer(tab, "No: keep both").dblclick()
    expect(tab.locator(".pm-verdicts li")).to_have_count(1)
    tab.locator(".pm-verdicts").get_by_role("button", name="Undo").click()
    expect(tab.locator(".pm-verdicts")).to_have_count(0)
    assert read_status(run).labels_version == 4

    press(tab, "Start a run from these labels")
    expect(tab.locator(".pm-finding")).to_contain_text("A run would train on")
    expect(field(tab, "Folder or label file")).to_have_value(re.compile("reviewed-corrected"))
    expect(field(tab, "Share held out")).to_have_value("0.4")


def test_the_suspect_stays_while_the_miner_trains_on(visit, live):
    tab = visit("Review?run=live")
    suspect = tab.locator(".pm-large img").evaluate_all("images => images.map((image) => image.alt)")
    expect(tab.locator(".pm-finding")).to_contain_text("trained further")
    assert tab.locator(".pm-large img").evaluate_all("images => images.map((image) => image.alt)") == suspect
    press(tab, "Search again")
    expect(tab.locator(".pm-finding")).to_contain_text("Found")


def test_an_opened_pair_shows_and_changes_the_present_names(visit, run):
    judged = copy_of(run, "judged")
    images = read_images(judged)
    first, second, third = sorted(ODD_NAMES[:3])
    a, b, c = (int(images.index[images["identity"] == name][0]) for name in (first, second, third))
    add_verdict(judged, "different", a + 1, c + 1)
    add_verdict(judged, "same", a, b)
    tab = visit(f"Hardest_pairs?run=judged&pair={b}-{c}")
    dialog = tab.get_by_role("dialog")
    expect(dialog.locator(".pm-label .pm-name")).to_have_text([first, third])

    answer(dialog, f"Yes: merge “{third}” (4 images) into “{first}”").click()
    expect(dialog.locator(".pm-notice")).to_contain_text(f"“{first}” and “{third}” are different")
    expect(dialog.locator(".pm-question")).to_have_text(f"Are both of these “{first}”?")
    assert (read_labelled_images(judged)["identity"] == first).sum() == 12

    tab.keyboard.press("r")
    expect(dialog.locator(".pm-label .pm-name")).to_have_text([first, "unknown"])
    assert read_labelled_images(judged)["identity"][c] == ""
    answer(dialog, "Exclude").first.click()
    expect(dialog.locator(".pm-badge")).to_have_text("excluded")
    assert read_labelled_images(judged).query("role == 'excluded'").index.tolist() == [b]

    dialog.locator(".pm-label a.pm-name").click()
    expect(dialog.locator(".pm-album img")).to_have_count(11)
    press(dialog, "← Back to the pair")
    press(dialog, "Original")
    original = dialog.locator(".pm-zoom-frame img")
    width = original.bounding_box()["width"]
    press(dialog, "Zoom in")
    original.dblclick()
    press(dialog, "Zoom out")
    assert original.bounding_box()["width"] == pytest.approx(width * 1.5**2, rel=0.05)
    press(dialog, "Fit")
    assert original.bounding_box()["width"] == pytest.approx(width)
    assert tab.evaluate("window.hit") is None


def test_a_control_is_trained_once_compared_and_remembered(visit, mislabelled, runs):
    tab = visit("Compare?run=mislabelled")
    press(tab, "Fork a control")
    control(tab, "Start").dblclick()
    wait_until((runs / "mislabelled-random").exists)
    forked = Run.open(runs / "mislabelled-random")
    try:
        wait_until(lambda: not read_status(forked).active)
    finally:
        stop_miner(forked)
    expect(tab.locator(".pm-finding")).to_contain_text("Mining")
    expect(tab.get_by_role("row", name="mislabelled-random Finished 3 of 3 Random")).to_be_visible()
    assert [folder.name for folder in runs.glob("mislabelled-*")] == ["mislabelled-random"]
    assert read_epochs(forked)["mode"].tolist() == ["random"] * 3

    press(tab, "Images seen")
    expect(tab.locator(".xtitle").first).to_have_text("Images seen")
    press(tab, "How it works")
    expect(tab.get_by_role("heading", name="How it works")).to_be_visible()
    press(tab, "Compare")
    expect(tab.locator(".pm-finding")).to_contain_text("Mining")
    press(tab, "Compare with")
    tab.get_by_role("checkbox", name="mislabelled-random").click()
    expect(tab.get_by_text("Nothing to compare yet")).to_be_visible()


@pytest.mark.slow
def test_a_control_gets_the_hardness_that_was_just_typed(visit, mislabelled, runs):
    source = copy_of(mislabelled, "unfinished")
    source.settings_file.write_text(source.settings_file.read_text().replace("epochs = 3", "epochs = 4"))
    tab = visit("Compare?run=unfinished")
    press(tab, "Fork a control")
    tab.get_by_label("Hardness, from 0 to 1").fill("0.7")
    press(tab, "Start")
    wait_until((runs / "unfinished-hardness-0.7").exists)
    stop_miner(forked := Run.open(runs / "unfinished-hardness-0.7"))
    expect(tab.locator(".pm-finding")).to_contain_text("No verdict yet")
    assert (read_status(forked).mode, read_status(forked).hardness) == ("lap", 0.7)
    expect(tab.locator(".pm-plot").first).to_contain_text("Fork")


def test_photos_are_identified_beside_other_files_and_matched_again_on_request(visit, live):
    image = read_images(live).query("identity == @ODD_NAMES[1]").iloc[0]
    file, heic = Path(image.root, image.path), io.BytesIO()
    from_pillow(Image.open(file)).save(heic)
    files = {"=<b>.png": file.read_bytes(), "notes.txt": b"no image", "phone.HEIC": heic.getvalue()}
    files |= {f"{number}.png": file.read_bytes() for number in range(8)}
    tab = visit("Identify?run=live")
    uploads = [{"name": name, "mimeType": "image/png", "buffer": content} for name, content in files.items()]
    tab.set_input_files("input[type=file]", uploads)
    expect(tab.locator(".pm-finding")).to_contain_text("1 file could not be read")
    expect(tab.locator(".pm-match figcaption").first).to_contain_text("=<b>.png")
    expect(tab.locator(".pm-match figcaption").nth(1)).to_have_text(f"{ODD_NAMES[1]}Similarity 1.00")
    expect(tab.locator(".pm-unread")).to_contain_text("notes.txt")
    matches = download(tab, "CSV")
    assert matches["image"].tolist() == ["'=<b>.png", *list(files)[1:]]
    assert (matches["problem"] != "").tolist() == [name == "notes.txt" for name in files]

    press(tab, "Next →")
    expect(tab.locator(".pm-match")).to_have_count(1)
    tab.locator(".pm-match a.pm-name").first.click()
    expect(tab.get_by_role("dialog").locator(".pm-summary b")).to_have_text(ODD_NAMES[1])
    tab.keyboard.press("Escape")

    press(tab, "Match again")
    expect(tab.get_by_text("Matching.")).to_be_visible()
    press(tab, "Clear photos")
    expect(tab.get_by_text("Drop photos above")).to_be_visible()


@pytest.mark.slow
def test_a_run_with_views_and_validation_data_has_controls_for_them(visit, runs, labels, tmp_path):
    validation = write_folder(tmp_path / "val", ["v0", "v1"], 2, seed=1)
    sided = train(runs / "sided", labels, epochs=1, val=validation, view="png")
    tab = visit("Review?run=sided")
    assert download(tab, "Validation labels").iloc[:, 1].tolist() == ["v0", "v0", "v1", "v1"]

    checkpoint = sided.checkpoint_file(1)
    weights = checkpoint.read_bytes()
    checkpoint.write_bytes(b"damaged")
    press(tab, "Identify")
    photo = {"name": "new.jpg", "mimeType": "image/png", "buffer": (validation / "v0" / "0.png").read_bytes() + b"new"}
    tab.set_input_files("input[type=file]", photo)
    expect(tab.get_by_text("The photos cannot be matched.")).to_be_visible()
    checkpoint.write_bytes(weights)
    press(tab, "Try again")
    expect(unknown_view := tab.get_by_text("is not known, so every view")).to_be_visible()
    press(tab, "png")
    expect(unknown_view).to_have_count(0)
    expect(tab.locator(".pm-match")).to_have_count(1)
