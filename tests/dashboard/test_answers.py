"""Each answer's button says what its verdict then does."""

import pandas as pd
import pytest

from miner.dashboard.queries.answers import describe, present_name, question_for
from miner.runs.records import record_images
from miner.runs.run import Run
from miner.runs.verdicts import add_verdict, read_labelled_images, read_verdicts
from tests.dashboard.small_runs import view_of

IDENTITIES = ["a", "a", "b", "b", "b", "c", ""]


@pytest.fixture
def run(tmp_path):
    run = Run.create(tmp_path / "run", mode="lap", hardness=0.5)
    record_images(run, pd.DataFrame({"path": [f"{n}.png" for n in range(7)], "identity": IDENTITIES}))
    return run


def give(run, a, b, kind, key):
    question = question_for(view_of(run), a, b, kind)
    choices = [*question.answers, *question.by_image[a], *question.by_image[b]]
    (choice,) = (choice for choice in choices if choice.key == key)
    add_verdict(run, choice.answer, choice.image, choice.other)
    verdicts, images = read_verdicts(run), read_labelled_images(run)
    labels = "".join(images["identity"].replace("", "?").mask(images["role"] == "excluded", "-"))
    return choice.label, describe(view_of(run), verdicts[-1], verdicts), labels


@pytest.mark.parametrize(
    ("a", "b", "kind", "key", "label", "description", "labels"),
    [
        (0, 2, "same_identity", "Y", "Yes: merge “a” (2 images) into “b”", "Merged “a” into “b”", "bbbbbc?"),
        (2, 0, "", "Y", "Yes: merge “a” (2 images) into “b”", "Merged “a” into “b”", "bbbbbc?"),
        (0, 2, "same_identity", "N", "No: keep them apart", "Left 0.png in “a”, which is not “b”", "aabbbc?"),
        (0, 2, "wrong_label", "Y", "Yes: move it from “a” to “b”", "Moved 0.png from “a” to “b”", "babbbc?"),
        (0, 2, "wrong_label", "4", "Move to “a”", "Moved 2.png from “b” to “a”", "aaabbc?"),
        (0, 2, "wrong_label", "2", "Someone else", "Took 0.png out of “a”", "?abbbc?"),
        (0, 1, "duplicate", "Y", "Yes: exclude the left copy", "Excluded 0.png", "-abbbc?"),
        (0, 1, "duplicate", "R", "Yes: exclude the right copy", "Excluded 1.png", "a-bbbc?"),
        (0, 1, "duplicate", "N", "No: keep both", "Left 0.png and 1.png unchanged", "aabbbc?"),
        (6, 2, "unknown_image", "Y", "Yes: label it “b”", "Labelled 6.png as “b”", "aabbbcb"),
        (2, 6, "", "Y", "Yes: label it “b”", "Labelled 6.png as “b”", "aabbbcb"),
        (0, 1, "", "Y", "Yes: keep both", "Confirmed 0.png and 1.png as “a”", "aabbbc?"),
        (0, 1, "", "L", "No: the left one is someone else", "Took 0.png out of “a”", "?abbbc?"),
        (0, 1, "", "6", "Exclude", "Excluded 1.png", "a-bbbc?"),
    ],
)
def test_an_answer_does_what_it_says(run, a, b, kind, key, label, description, labels):
    assert give(run, a, b, kind, key) == (label, description, labels)


def test_answers_use_the_names_that_earlier_merges_left(run):
    add_verdict(run, "same", 0, 2)
    assert present_name(view_of(run), "a") == "b"
    assert give(run, 5, 0, "", "Y") == ("Yes: merge “c” (1 image) into “b”", "Merged “c” into “b”", "bbbbbb?")
