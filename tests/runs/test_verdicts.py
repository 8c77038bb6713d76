import pandas as pd
import pytest

from miner.runs.records import record_images
from miner.runs.run import Run, RunError
from miner.runs.verdicts import add_verdict, contradicted, read_labelled_images, read_verdicts, undo_verdict

IDENTITIES = ["a", "a", "a", "b", "b", "c", "c", "v", "v", "w", "w", "", ""]
A, B, C, V, W, UNNAMED = 0, 3, 5, 7, 9, 11


@pytest.fixture
def run(tmp_path):
    run = Run.create(tmp_path / "run", mode="lap", hardness=0.5)
    roles = ["val" if identity in ("v", "w") else "train" for identity in IDENTITIES]
    record_images(run, pd.DataFrame({"path": list("0123456789xyz"), "identity": IDENTITIES, "role": roles}))
    return run


def identities(run, version=None):
    return "".join(identity or "?" for identity in read_labelled_images(run, version)["identity"])


def validating(run):
    return read_labelled_images(run).query("role == 'val'").index.tolist()


def test_merges_are_transitive_and_take_the_largest_name(run):
    add_verdict(run, "same", B, C)
    add_verdict(run, "same", C, A)
    assert identities(run) == "aaaaaaavvww??"


def test_undoing_one_merge_keeps_the_others_and_old_versions(run):
    first = add_verdict(run, "same", A, B)
    second = add_verdict(run, "same", B, C)
    undo_verdict(run, first)
    assert identities(run) == "aaabbbbvvww??"
    assert [identities(run, version) for version in (0, first, second)] == [
        "aaabbccvvww??",
        "aaaaaccvvww??",
        "aaaaaaavvww??",
    ]


def test_a_moved_image_follows_its_new_identity(run):
    add_verdict(run, "move", A, C)
    add_verdict(run, "same", A, B)
    assert identities(run) == "baabbbbvvww??"


def test_the_same_individual_names_an_unknown_image(run):
    add_verdict(run, "same", B, UNNAMED)
    assert identities(run) == "aaabbccvvwwb?"


def test_two_unknown_images_cannot_be_merged(run):
    with pytest.raises(RunError, match="no identity to give"):
        add_verdict(run, "same", UNNAMED, UNNAMED + 1)


def test_a_merge_across_the_split_takes_the_identity_out_of_validation(run):
    add_verdict(run, "same", V, A)
    assert validating(run) == [W, W + 1]


def test_moves_keep_held_out_identities_out_of_training(run):
    add_verdict(run, "move", UNNAMED, W)
    add_verdict(run, "move", V, A)
    assert validating(run) == [V + 1, W, W + 1, UNNAMED]


def test_an_excluded_image_has_no_part(run):
    add_verdict(run, "exclude", V, A)
    assert read_labelled_images(run)["role"][V] == "excluded"


def test_a_merge_that_contradicts_an_earlier_verdict_is_pointed_out(run):
    different = add_verdict(run, "different", A, C)
    add_verdict(run, "same", A, B)
    assert not contradicted(read_labelled_images(run), read_verdicts(run))
    add_verdict(run, "same", B, C)
    assert [verdict.id for verdict in contradicted(read_labelled_images(run), read_verdicts(run))] == [different]


def test_a_double_click_is_one_verdict(run):
    assert add_verdict(run, "same", A, B) == add_verdict(run, "same", A, B)
    assert len(read_verdicts(run)) == 1
