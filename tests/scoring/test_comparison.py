import shutil
from dataclasses import replace

import numpy as np
import pytest

from miner.runs.forks import fork
from miner.runs.history import read_epochs, read_images
from miner.runs.run import Run, RunError
from miner.runs.settings import read_settings, write_settings
from miner.runs.verdicts import add_verdict
from miner.scoring.comparison import NoVerdictYet, compare

VALIDATED = 8  # identities, of six images each


def execute(run, sql, *parameters):
    with run.transaction() as database:
        database.execute(sql, parameters)


def score(run, hits, precisions=np.nan):
    """Give the validation images these results in the last epoch."""
    results, validated = np.load(run.results_file(4)), read_images(run)["role"] == "val"
    results["hit"][validated], results["average_precision"][validated] = hits, precisions
    np.save(run.results_file(4), results)


@pytest.fixture
def runs(trained_run, tmp_path):
    """Two runs with the records of separate trainings, one mined and one on random pairs, that score the same."""
    mined, control = (Run.open(shutil.copytree(trained_run.folder, tmp_path / name)) for name in ("mined", "control"))
    for run in (mined, control):
        execute(run, "UPDATE images SET role = iif(id < ?, 'val', 'train')", 6 * VALIDATED)
        score(run, np.arange(6 * VALIDATED) % 2)
    execute(control, "UPDATE epochs SET mode = 'random', finished_at = finished_at + 1")
    return mined, control


def test_the_scores_are_those_that_training_recorded(trained_run, run_copy):
    execute(run_copy, "UPDATE epochs SET finished_at = finished_at + 1")
    results = np.load(run_copy.results_file(4))
    results["hit"] = np.minimum(results["hit"], 0)
    np.save(run_copy.results_file(4), results)
    comparison = compare(trained_run, run_copy)
    assert comparison.scores == (read_epochs(trained_run)["scalars"][4]["precision_at_1"], 0)
    assert 0 < comparison.interval[0] <= comparison.scores[0] <= comparison.interval[1]
    assert comparison.headline() == "Validation has too few identities to tell whether trained or copy is better."


def test_it_says_whether_mining_helped(runs):
    mined, control = runs
    assert compare(mined, control).interval == (0, 0)
    assert compare(mined, control).headline() == "Mining made no clear difference between mined and control."
    score(control, 0)
    assert compare(mined, control).headline() == "Mining helped: mined is ahead of control."
    assert compare(control, mined).headline() == "Mining helped: control is behind mined."
    score(control, 1)
    assert compare(mined, control).headline() == "Mining hurt: mined is behind control."


def test_a_lead_that_rests_on_one_identity_is_not_clear(runs):
    mined, control = runs
    score(mined, np.arange(6 * VALIDATED) < 6)
    score(control, 0)
    comparison = compare(mined, control)
    assert (comparison.scores, comparison.interval[0], comparison.leader) == ((1 / VALIDATED, 0), 0, None)


def test_mining_gets_no_credit_for_another_difference(runs):
    mined, control = runs
    score(control, 0)
    write_settings(control.settings_file, replace(read_settings(control.settings_file), rotation=90.0))
    assert compare(mined, control).headline() == "mined is ahead of control."
    assert "They also differ in rotation" in compare(mined, control).evidence()


def test_epochs_that_fell_back_to_random_are_not_mining(runs):
    mined, control = runs
    score(control, 0)
    execute(mined, "UPDATE epochs SET mode = 'random'")
    assert compare(mined, control).headline() == "mined is ahead of control."
    assert "says nothing about mining" in compare(mined, control).evidence()


def test_map_at_r_decides_where_precision_is_saturated(runs):
    mined, control = runs
    score(mined, 1, 0.75)
    score(control, 1, 0.5)
    comparison = compare(mined, control)
    assert (comparison.metric, comparison.scores, comparison.leader) == ("MAP@R", (0.75, 0.5), 0)
    score(control, 1)  # as in format 1
    assert compare(mined, control).metric == "precision@1"
    assert "too near 1" in compare(mined, control).evidence()


def test_no_verdict_until_both_have_trained_past_the_fork(trained_run, tmp_path):
    first, second = (fork(trained_run, tmp_path / name, epochs=5) for name in ("first", "second"))
    for pair in ((trained_run, first), (first, second)):
        with pytest.raises(NoVerdictYet, match="fork after epoch 4"):
            compare(*pair)


def test_only_the_epochs_since_the_fork_count_as_mined(runs):
    mined, control = runs
    execute(control, "UPDATE epochs SET mode = 'lap', finished_at = finished_at - 1 WHERE epoch < 4")
    comparison = compare(mined, control)
    assert (comparison.fork_epoch, comparison.mined_epochs) == (3, (1, 0))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("digest = 'another photo' WHERE id = 0", r"different images \(48 and 48, with 47 images in common"),
        ("role = 'train' WHERE id < 6", r"different images \(48 and 42"),
        ("scored_as = 'query' WHERE id = 0", "look their validation images up among different images"),
        ("identity = 'id01' WHERE id = 0", "different identities"),
        ("encounter = 'one burst' WHERE id < 2", "different encounters"),
        ("view = 'left' WHERE id < 2", "different views"),
        ("x0 = 0, y0 = 0, x1 = 9, y1 = 9", "different boxes"),
    ],
)
def test_another_validation_task_is_refused(runs, change, reason):
    execute(runs[1], f"UPDATE images SET {change}")
    with pytest.raises(RunError, match=reason):
        compare(*runs)


def test_images_are_paired_by_content_whatever_their_names_and_order(runs):
    mined, control = runs
    execute(control, "UPDATE images SET id = -1 - id WHERE role = 'val'")
    execute(control, "UPDATE images SET id = id + 48, path = 'moved' || id, identity = upper(identity) WHERE id < 0")
    hits = np.arange(6 * VALIDATED) < 10
    score(mined, hits)
    score(control, hits[::-1])
    assert compare(mined, control).interval == (0, 0)


def test_a_verdict_that_no_epoch_has_used_changes_nothing(runs):
    add_verdict(runs[0], "exclude", 0, 1)
    assert compare(*runs).identities == VALIDATED


def test_a_run_without_digests_has_its_files_read(runs):
    execute(runs[1], "UPDATE images SET digest = ''")
    assert compare(*runs).identities == VALIDATED
    execute(runs[0], "UPDATE images SET digest = '', root = root || '-gone'")
    execute(runs[0], "UPDATE status SET uid = 'not seen before'")
    with pytest.raises(RunError, match="Cannot tell which images mined validates on"):
        compare(*runs)


def test_a_run_is_not_compared_with_itself(trained_run):
    with pytest.raises(RunError, match="Both are the run trained"):
        compare(trained_run, trained_run)
