from collections import Counter
from functools import partial

import numpy as np
import pytest

from miner.data.cache import load_pixels
from miner.data.catalog import load_catalog
from miner.data.demo import dataset
from miner.data.demo.dataset import draw_demo
from miner.data.demo.plan import UNKNOWN, DemoSpec, plan_demo
from miner.errors import InputError

small = partial(DemoSpec, whales=10, split_identities=1, wrong_labels=1, duplicates=1)


def contents(label_file):
    return {path.name: path.read_bytes() for path in label_file.parent.rglob("*.*")}


def test_the_default_demo_is_long_tailed_with_twins_and_unknowns():
    plan = plan_demo(DemoSpec())
    counts = Counter(photo.label for photo in plan.photos)
    assert counts.pop(UNKNOWN) > 10 and 1400 < len(plan.photos) < 1600
    assert min(counts.values()) == 1 and max(counts.values()) > 5 * np.median(list(counts.values()))
    assert len(set(plan.families)) < len(plan.families)


@pytest.mark.parametrize("seed", range(3))
def test_the_planted_truth_lists_exactly_the_wrong_labels(seed):
    plan = plan_demo(DemoSpec(seed))
    truth = plan.truth
    assert [len(truth.split_identities), len(truth.wrong_labels), len(truth.duplicates)] == [3, 6, 4]
    real_name = {alias: name for name, alias in truth.split_identities}
    merged = {photo.path: real_name.get(photo.label, photo.label) for photo in plan.photos}
    assert merged | truth.wrong_labels == truth.identities
    assert all(merged[path] != name for path, name in truth.wrong_labels.items())


def test_too_many_errors_are_refused():
    with pytest.raises(InputError, match="too few"):
        plan_demo(DemoSpec(whales=5))


def test_a_seed_fixes_every_byte_and_a_copy_is_nearest_its_original(tmp_path):
    file = draw_demo(tmp_path / "a", small())
    assert contents(file) == contents(draw_demo(tmp_path / "b", small()))
    pixels = load_pixels(load_catalog(str(file)), (32, 16), 3)
    paths = pixels.catalog.table.path.tolist()
    ((original, copy),) = plan_demo(small()).truth.duplicates
    distances = np.abs(pixels.take(range(len(paths))).astype(int) - pixels.take([paths.index(copy)])).sum((1, 2, 3))
    assert paths[distances.argsort()[1]] == original


def test_the_demo_is_drawn_once_and_again_if_files_go_missing(cache, monkeypatch):
    monkeypatch.setattr(dataset, "DemoSpec", small)
    catalog = load_catalog("demo")
    photo = catalog.root / catalog.table.path[0]
    drawn = photo.stat().st_mtime_ns
    assert catalog.synthetic and not catalog.notes
    assert load_catalog("demo").table.equals(catalog.table) and photo.stat().st_mtime_ns == drawn
    photo.unlink()
    assert load_catalog("demo").table.equals(catalog.table)
