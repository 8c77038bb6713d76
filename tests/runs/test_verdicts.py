from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from miner.runs.records import record_images
from miner.runs.run import Run, RunError
from miner.runs.status import read_status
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


def test_someone_else_takes_one_image_out_of_its_identity_until_it_is_named(run):
    verdict = add_verdict(run, "someone_else", A + 1, A)
    assert identities(run) == "a?abbccvvww??"
    add_verdict(run, "same", B, A + 1)
    assert (identities(run), identities(run, verdict)) == ("ababbccvvww??", "a?abbccvvww??")


ANSWERS = [
    ("same", A, B),
    ("same", V, UNNAMED),
    ("different", A + 1, C),
    ("move", C + 1, W),
    ("exclude", B + 1, A),
    ("someone_else", A + 2, A),
]


def test_a_verdict_is_stored_once_whatever_comes_between_its_repeats(run):
    first = [add_verdict(run, *answer) for answer in ANSWERS]
    assert [add_verdict(run, *answer) for answer in ANSWERS] == first
    assert [add_verdict(run, kind, b, a) for kind, a, b in ANSWERS[:4]] == first[:4]
    assert len(read_verdicts(run)) == len(ANSWERS)


def test_repeats_that_arrive_together_are_stored_and_undone_once(run):
    with ThreadPoolExecutor(8) as tabs:
        (verdict,) = set(tabs.map(lambda _: add_verdict(run, "different", A, B), range(16)))
        list(tabs.map(lambda _: undo_verdict(run, verdict), range(16)))
    assert read_status(run).labels_version == 2


def test_an_image_can_be_moved_back_and_again(run):
    for other in (B, A + 1, B):
        add_verdict(run, "move", A, other)
    assert (identities(run), len(read_verdicts(run))) == ("baabbccvvww??", 3)


def test_a_verdict_on_names_that_have_changed_is_refused(run):
    assert add_verdict(run, "same", B, A, ("b", "a")) == add_verdict(run, "same", B, A, ("b", "a"))
    with pytest.raises(RunError, match="just changed"):
        add_verdict(run, "same", B, C, ("b", "c"))
    add_verdict(run, "same", B, C, ("a", "c"))
    assert identities(run) == "aaaaaaavvww??"
