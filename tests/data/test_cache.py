import hashlib
import io
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from PIL import Image

from miner.data import cache as cache_module
from miner.data import cache_folder
from miner.data.cache import load_pixels
from miner.data.catalog import load_catalog
from miner.data.options import DataOptions
from miner.errors import InputError

pytestmark = pytest.mark.usefixtures("cache")
MANY = [f"w/{number:03}.png" for number in range(150)]  # enough for worker processes


def load(folder, **options):
    """The pixels, and how many images had to be decoded."""
    totals = {}
    catalog = load_catalog(str(folder), DataOptions(**options))
    pixels = load_pixels(catalog, (8, 6), 1, lambda task, done, total: totals.update({task: total}))
    return pixels, totals.get("Decoding images", 0)


def levels(pixels):
    return pixels.take(range(len(pixels)))[:, 0, 0, 0].tolist()


def test_rows_follow_the_catalog_across_workers_and_shards(photos, monkeypatch):
    monkeypatch.setattr(cache_module, "_SHARD_IMAGES", 50)
    pixels = load_pixels(load_catalog(str(photos(*MANY))), (8, 6), 3)
    assert levels(pixels) == list(range(150))
    assert pixels.take([149, 0, 149]).shape == (3, 6, 8, 3) and pixels.take([]).shape == (0, 6, 8, 3)
    thumbnail = Image.open(io.BytesIO(pixels.thumbnail(77)))
    assert (thumbnail.size, thumbnail.getpixel((0, 0))) == ((40, 30), 77)


def test_only_new_and_changed_images_are_decoded_again(photos):
    folder = photos(*MANY[:3])
    first, decoded = load(folder)
    assert (decoded, load(folder)[1]) == (3, 0)
    Image.new("L", (9, 9), 200).save(folder / MANY[1])
    Image.new("L", (9, 9), 100).save(folder / MANY[3])
    second, decoded = load(folder)
    assert (levels(second), decoded) == ([0, 200, 2, 100], 2)
    assert levels(first) == [0, 1, 2]


def test_a_changed_box_is_noticed(photos, write):
    folder = photos("data/w/a.png") / "data"
    Image.linear_gradient("L").save(folder / "w/a.png")
    top, bottom = (load(folder, boxes=write(f"Image,x0,y0,x1,y1\na.png,0,{y},9,{y + 9}"))[0] for y in (0, 200))
    assert levels(top)[0] < 5 and levels(bottom)[0] > 195


def test_broken_images_are_skipped_unless_most_are(photos):
    folder = photos(*MANY[:3])
    (folder / MANY[1]).write_text("<html>")
    for _ in ("cold", "warm"):
        pixels, _ = load(folder)
        assert (levels(pixels), list(pixels.catalog.skipped)) == ([0, 2], [MANY[1]])
        assert pixels.catalog.table.path.to_dict() == {0: MANY[0], 1: MANY[2]}
    (folder / MANY[0]).write_text("")
    with pytest.raises(InputError, match="2 of the 3 images"):
        load(folder)


@pytest.mark.parametrize("kept", [0, 5, 200])
def test_a_damaged_cache_is_rebuilt(photos, cache, kept):
    folder = photos(*MANY[:3])
    load(folder)
    (shard,) = cache.rglob("*.shard")
    os.truncate(shard, kept)
    assert levels(load(folder)[0]) == [0, 1, 2]


def test_two_loads_at_once_decode_once(photos):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(load, [photos(*MANY)] * 2))
    assert sorted(decoded for _, decoded in results) == [0, 150]
    assert [levels(pixels) for pixels, _ in results] == [list(range(150))] * 2


def test_cancelling_ends_the_workers_and_keeps_finished_shards(photos, monkeypatch):
    def cancel(task, done, total):
        if task == "Decoding images" and done > 60:
            raise KeyboardInterrupt

    monkeypatch.setattr(cache_module, "_SHARD_IMAGES", 50)
    folder, children = photos(*MANY), set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        load_pixels(load_catalog(str(folder)), (8, 6), 1, cancel)
    assert set(psutil.Process().children()) <= children
    pixels, decoded = load(folder)
    assert (levels(pixels), decoded) == (list(range(150)), 100)


STALLS_HALFWAY = """
import sys
from miner.data.cache import load_pixels
from miner.data.catalog import load_catalog

def stall(task, done, total):
    if task == "Decoding images" and done > 60:
        print("halfway", flush=True)
        input()

load_pixels(load_catalog(sys.argv[1]), (8, 6), 1, stall)
"""


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_kill_while_writing_leaves_no_workers_and_no_damage(photos):
    folder = photos(*MANY)
    command = [sys.executable, "-c", STALLS_HALFWAY, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as victim:
        assert victim.stdout.readline() == "halfway\n"
        workers = psutil.Process(victim.pid).children()
        victim.kill()
    assert levels(load(folder)[0]) == list(range(150))
    deadline = time.monotonic() + 30
    while not all(map(has_ended, workers)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert all(map(has_ended, workers))


def test_over_the_budget_unused_files_go_and_those_in_use_stay(photos, cache, monkeypatch):
    folder = photos("old/w/a.png", "new/w/a.png")
    load(folder / "old")
    (old,) = cache.rglob("*.shard")
    os.utime(old, (time.time() - 86400,) * 2)
    load(folder / "new")
    assert old.exists()
    monkeypatch.setattr(cache_folder, "BUDGET_BYTES", 1)
    load(folder / "new")
    assert not old.exists() and load(folder / "new")[1] == 0


def test_an_unusable_cache_folder_names_the_way_out(photos, write, monkeypatch):
    monkeypatch.setenv("PAIR_MINER_CACHE", write("", "a-file"))
    with pytest.raises(InputError, match="PAIR_MINER_CACHE"):
        load(photos("w/a.png"))


def test_digests_follow_the_content_of_each_rows_file(photos):
    folder = photos(*MANY[:3])
    (folder / MANY[2]).write_bytes((folder / MANY[0]).read_bytes())
    expected = [hashlib.sha256((folder / name).read_bytes()).hexdigest()[:32] for name in MANY[:3]]
    assert load(folder)[0].digests == load(folder)[0].digests == expected
    assert expected[0] == expected[2] != expected[1]


def test_a_caller_may_accept_that_no_image_can_be_read(photos):
    folder = photos(MANY[0])
    (folder / MANY[0]).write_text("")
    pixels = load_pixels(load_catalog(str(folder)), (8, 6), 1, allow_unreadable=True)
    assert (len(pixels), pixels.digests, list(pixels.catalog.skipped)) == (0, [], [MANY[0]])
