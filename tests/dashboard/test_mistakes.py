"""The mistakes page and the overview's baselines, on a run that is small enough to score by hand."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from miner.dashboard.queries import mistakes
from miner.dashboard.queries.curves import read_curves
from miner.dashboard.views.curves import curve_charts
from miner.runs.history import read_results
from miner.runs.status import update_status
from miner.runs.verdicts import add_verdict
from tests.dashboard.scored_runs import ANGLES, LABELS, scored_loop
from tests.dashboard.small_runs import html_of, open_page, own_loop, view_of

MISTAKES = "pages/45_Mistakes.py"


@pytest.fixture
def scored(own_runs):
    return scored_loop(own_runs / "scored")


def rows_of(**parameters):
    """For each listed image: itself, its true match, and its top five."""
    app = open_page(MISTAKES, run="scored", **parameters)
    sent = [json.loads(block.proto.json or "null") for block in app.get("bidi_component")]
    rows = "".join(block["html"] for block in sent if block and "pm-mistakes" in block.get("html", "")).split(
        "<article"
    )
    return [list(map(int, re.findall(r"item (\d+)", row))) for row in rows[1:]]


def listed(**parameters):
    return [row[0] for row in rows_of(**parameters)]


def test_misses_come_worst_first_beside_their_true_match_and_top_five(scored):
    assert rows_of() == [[6, 4, 3, 2, 1, 0, 4], [1, 0, 2, 3, 0, 6, 4]]
    html = html_of(open_page(MISTAKES))
    assert "After epoch 2, the model misses 2 of 7 validation images" in html
    assert "Rank 5</b> · -0.342" in html.encode().decode("unicode_escape")  # the cosine of 110 degrees
    assert "Was rank 1 in epoch 1" in html and "<dd>0.714</dd>" in html


def test_epoch_0_is_the_untrained_model(scored):
    assert sorted(listed(epoch="0")) == [0, 1, 2, 3]
    assert "Before training, the model misses 4 of 7" in html_of(open_page(MISTAKES, epoch="0"))
    assert "Nothing to compare with" in html_of(open_page(MISTAKES, epoch="0", show="fixed"))
    assert "misses none of 7" in html_of(open_page(MISTAKES, epoch="1"))


def test_filters_list_what_an_epoch_fixed_or_broke(scored):
    assert listed(show="broken") == [6, 1] and listed(show="fixed") == []
    assert sorted(listed(show="fixed", since="untrained")) == [0, 2, 3]
    assert listed(show="broken", since="untrained") == [6]
    assert sorted(listed(show="changed", since="untrained")) == [0, 2, 3, 6]
    assert listed(name="c", show="all")[0] == 6 and sorted(listed(name="c", show="all")) == [4, 5, 6]
    assert listed(between="2-0") == [1]


def test_the_large_gallery_adds_training_images(scored):
    assert [row[:3] for row in rows_of(epoch="1", gallery="distractors")] == [[0, 1, 7], [1, 0, 7]]


def test_another_run_is_matched_by_its_images_and_not_by_their_order(scored, own_runs):
    scored_loop(own_runs / "other", [ANGLES[1], ANGLES[0]], order=np.arange(len(LABELS))[::-1])
    assert sorted(listed(show="fixed", **{"with": "other"})) == [0, 2, 3]
    assert listed(show="broken", **{"with": "other"}) == [6]
    assert "in other (epoch 1)" in html_of(open_page(MISTAKES, run="scored", **{"with": "other"}))


def test_a_run_that_cannot_be_compared_leaves_the_list(scored, own_runs):
    own_loop(own_runs / "unscored")
    scored_loop(own_runs / "fewer", order=np.arange(2, len(LABELS)))
    shutil.copytree(scored.folder, own_runs / "fork")
    causes = {"unscored": "no validation", "fewer": "different images", "gone": "holds no run", "fork": "one training"}
    for other, cause in causes.items():
        html = html_of(open_page(MISTAKES, run="scored", **{"with": other}))
        assert cause in html and "pm-mistakes" in html


def test_scores_by_size_by_view_by_k_and_by_pair_of_identities(scored):
    with scored.transaction() as database:
        database.execute("UPDATE images SET view = iif(id < 2, '<left>', 'right')")
    images, outcome = view_of(scored).images, mistakes.read_outcome(scored, 2)
    by_size = mistakes.scores_by(mistakes.size_classes(images), outcome.queries, images)
    assert by_size["precision"].to_dict() == {"2": 3 / 4, "3 to 4": 2 / 3}
    assert mistakes.scores_by(images["view"], outcome.queries, images)["precision"].tolist() == [1 / 2, 4 / 5]
    assert "<td>&lt;left&gt;</td>" in html_of(open_page(MISTAKES))
    assert (7 * mistakes.top_k(outcome.queries["rank"], 5)).tolist() == pytest.approx([5, 5, 6, 6, 7])
    assert mistakes.confused_pairs(outcome.details, images)[["a", "b", "count"]].values.tolist() == [
        [1, 2, 1],
        [6, 3, 1],
    ]
    untrained = mistakes.confused_pairs(mistakes.read_outcome(scored, 0).details, images)
    assert untrained["count"].tolist() == [4]  # a for b and b for a are one confusion


def test_a_verdict_shows_beside_the_mistake_that_it_was_about(scored):
    add_verdict(scored, "move", 6, 3)
    add_verdict(scored, "exclude", 1, 2)
    html = html_of(open_page(MISTAKES))
    assert "Now b" in html and "Now excluded" in html and "misses 2 of 7" in html
    assert re.search("95% interval [.0-9]+ to [.0-9]+", html)[0] in html_of(open_page("app.py"))


def test_an_epoch_of_format_1_lists_its_misses_and_says_what_it_lacks(scored):
    for epoch in range(3):
        scored.validation_file(epoch).unlink()
    assert read_results(scored, 2)["hit"][:7].tolist() == [1, 0, 1, 1, 1, 1, 0]
    html = html_of(open_page(MISTAKES, show="broken"))
    assert "run format 1" in html and "misses 2 of 7" in html and "Newly missed (2)" in html
    assert re.findall(r"item (\d+)", html) == ["1", "6"] and "Top-k" not in html


def test_a_run_without_scores_says_how_to_get_them(scored, own_runs):
    run = own_loop(own_runs / "unscored")
    assert "Pass validation= to watch" in html_of(open_page(MISTAKES, run="unscored"))
    update_status(run, validation="some")
    assert "did not call monitor.validate in epoch 3" in html_of(open_page(MISTAKES, run="unscored"))
    scored.validation_file(2).write_bytes(b"damaged")
    assert "000002-validation.npz is missing or damaged" in html_of(open_page(MISTAKES, run="scored"))
    assert "Validation" in html_of(open_page("app.py", run="scored"))


@pytest.mark.parametrize("value", ["-3", "999999-999999", "<b>"])
def test_a_mangled_link_still_shows_the_page(scored, value):
    assert listed(**dict.fromkeys(("epoch", "show", "since", "gallery", "between", "page", "confused"), value)) == [
        6,
        1,
    ]


def test_the_overview_draws_epoch_0_chance_and_the_interval(scored):
    view = view_of(scored)
    traces = curve_charts(view, read_curves(view))[0].figure["data"]
    lines = {trace["name"]: pd.Series(trace["y"], trace["x"]) for trace in traces if "name" in trace}
    assert lines["Precision@1"].to_dict() == pytest.approx({0: 3 / 7, 1: 1, 2: 5 / 7})
    assert lines["Large gallery"][1] == pytest.approx(5 / 7)
    assert lines["Chance"].tolist() == pytest.approx([(4 * 1 / 6 + 3 * 2 / 6) / 7] * 2)
    low, high = traces[0]["y"][:3], traces[0]["y"][:2:-1]
    assert (low < lines["Precision@1"]).all() and (high >= lines["Precision@1"]).all()
    assert f"95% interval {low[2]:.2f} to {high[2]:.2f}" in html_of(open_page("app.py"))
