"""What New run refuses before it starts anything."""

import re
import shutil
from dataclasses import replace

import pytest

from miner.dashboard.queries.new_run import preview_data, start_run
from miner.dashboard.ui.fields import with_field_names
from miner.errors import InputError
from miner.runs.launch import create_run
from miner.runs.settings import Settings
from miner.runs.status import update_status
from miner.training import limits
from tests.dashboard.small_runs import html_of, open_page
from tests.sample_data import write_folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("folders")
    shutil.copytree(write_folder(folder / "good", 6, 3), folder / "copy")
    for file in shutil.copytree(folder / "good", folder / "broken").glob("*/*.png"):
        file.write_bytes(b"no image")
    return folder


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": "broken"}, "None of these images can be read"),
        ({"val": "nowhere"}, "^“Validation data”: .*no file or folder .*nowhere"),
        ({"data": "nowhere", "val": "copy"}, "^There is no file or folder"),
        ({"boxes": "nowhere"}, "^“File of boxes”: "),
        ({"val": "broken"}, "None of the images in “Validation data”"),
        ({"val": "copy"}, "“Validation data” is a copy of a training image"),
        ({"init": "good"}, "no trained weights .* “Start from run”"),
        ({"backbone": "no_such_network"}, "no_such_network"),
        ({"device": "abacus"}, "no device 'abacus'"),
    ],
)
def test_settings_that_would_fail_start_no_run(own_runs, folders, settings, message):
    with pytest.raises(InputError) as refusal:
        start_run("refused", Settings(**{"data": "good"} | settings).anchored(folders))
    assert re.search(message, with_field_names(str(refusal.value)))
    assert not own_runs.exists()


def test_too_many_images_for_the_recipe_start_no_run(own_runs, folders, monkeypatch):
    monkeypatch.setattr(limits, "MAX_STORED_IMAGES", 11)
    settings, message = Settings(data=str(folders / "good"), recipe="piotte"), "at most 11 trainable images, not 12"
    with pytest.raises(InputError, match=message):
        start_run("refused", settings)
    assert not own_runs.exists()
    limits.check_image_limit(replace(settings, loss="arcface"), 12)
    update_status(create_run(own_runs / "failed", settings), state="failed")
    assert message in html_of(open_page("pages/80_New_run.py", retry="failed"))


def test_one_broken_image_in_the_sample_has_them_all_opened(folders, tmp_path):
    data = shutil.copytree(folders / "good", tmp_path / "data")
    assert not preview_data(Settings(data=str(data)), read_images=False).data.images_read
    for file in data.glob("*/0.png"):
        file.write_bytes(b"no image")
    preview = preview_data(Settings(data=str(data)), read_images=False)
    assert (preview.data.unreadable, preview.problem) == (6, "")


def test_only_the_retried_run_is_replaced_and_only_if_it_holds_nothing(own_runs, folders, run_copy):
    settings = Settings(data=str(folders / "good"))
    update_status(create_run(own_runs / "empty", settings), state="failed")
    update_status(run_copy, state="failed")
    run_copy.folder.rename(own_runs / "trained")
    for name, retried in (("empty", ""), ("trained", "trained")):
        with pytest.raises(InputError, match="is taken"):
            start_run(name, settings, retried=retried)


def test_a_value_out_of_range_is_refused_by_its_field(own_runs, folders):
    app = open_page("pages/80_New_run.py")
    app.text_input(key="setting-data-0").set_value(str(folders / "good")).run()
    app.number_input(key="setting-val_fraction-0").set_value(1.5).run()
    assert "“Share held out” must be from 0 to 0.9" in html_of(app)


@pytest.mark.parametrize("name", ["../outside", ".hidden", "two\nlines"])
def test_a_name_is_one_folder_in_the_runs_folder(own_runs, folders, name):
    with pytest.raises(InputError, match="“Run name” becomes a folder's name"):
        start_run(name, Settings(data=str(folders / "good")))


def test_a_link_to_retry_a_run_does_not_try_its_backbone(own_runs, folders):
    settings = Settings(data=str(folders / "good"), backbone="absent_module:network")
    update_status(create_run(own_runs / "failed", settings), state="failed")
    app = open_page("pages/80_New_run.py", retry="failed")
    assert app.selectbox(key="setting-backbone-1").value == settings.backbone
    assert "Check the settings" not in html_of(app)
