"""The question that a pair raises, the answers to it, and what each verdict did, in words."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from miner.dashboard.queries.run_view import RunView
from miner.data.words import count_of
from miner.runs.run import Run
from miner.runs.verdicts import Answer, Verdict, largest_identity, merges_by, read_identity_sizes, read_verdicts

_SOMEONE_ELSE = "This image alone leaves its identity, and becomes an unknown individual."
_EXCLUDE = "The image takes no part in training or scoring. Its file is not touched."
_NO_CHANGE = "No label changes, and Review does not ask this again."


class Choice(NamedTuple):
    label: str
    key: str  # on the keyboard
    answer: Answer
    image: int  # the one that the verdict is about
    other: int
    help: str


@dataclass(frozen=True)
class Question:
    text: str
    answers: list[Choice]
    by_image: dict[int, list[Choice]]  # what else can be said of either image


def question_for(view: RunView, a: int, b: int, suspect_kind: str = "") -> Question:
    """About the labels as they are now, with `a` on the left. Without a kind of suspect, the labels decide it."""
    text, answers = _ask(view, a, b, suspect_kind)
    given = {(choice.answer, choice.image) for choice in answers}
    by_image = {
        image: [choice for choice in _image_choices(view, image, other, keys) if (choice.answer, image) not in given]
        for image, other, keys in ((a, b, "123"), (b, a, "456"))
    }
    return Question(text, answers, by_image)


def describe(view: RunView, verdict: Verdict, standing: list[Verdict]) -> str:
    """What a verdict did, with the names that its identities had when it was given."""
    merged = merges_by([earlier for earlier in standing if earlier.id < verdict.id], _sizes(view))
    first, second = (merged.get(name, name) for name in (verdict.identity_a, verdict.identity_b))
    image, other = view.images["path"][[verdict.a, verdict.b]]
    two_identities = first and second and first != second
    match verdict.kind:
        case "same" if two_identities:
            gone, kept = _merge_order(view, first, second)
            return f"Merged “{gone}” into “{kept}”"
        case "same":
            return f"Confirmed {image} and {other} as “{first}”"
        case "different" if two_identities:
            return f"Left {image} in “{first}”, which is not “{second}”"
        case "different":
            return f"Left {image} and {other} unchanged"
        case "move" if not second:
            return f"Took {image} out of “{first}”"
        case "move":
            return f"Moved {image} from “{first}” to “{second}”" if first else f"Labelled {image} as “{second}”"
    return f"Excluded {image}"


def present_name(view: RunView, identity: str) -> str:
    """An earlier epoch's pages may name an identity that has since been merged into another."""
    return merges_by(read_verdicts(view.run), _sizes(view)).get(identity, identity)


def _ask(view: RunView, a: int, b: int, suspect_kind: str) -> tuple[str, list[Choice]]:
    identities = view.corrected.images["identity"]
    left, right = identities[[a, b]]

    def no(label: str) -> Choice:
        return Choice(f"No: {label}", "N", "different", a, b, _NO_CHANGE)

    if suspect_kind == "duplicate":
        return "Are these two copies of one image?", [
            Choice("Yes: exclude the left copy", "Y", "exclude", a, b, _EXCLUDE),
            Choice("Yes: exclude the right copy", "R", "exclude", b, a, _EXCLUDE),
            no("keep both"),
        ]
    if not (left or right):
        return "Neither image has an identity.", []
    if left == right:
        return f"Are both of these “{left}”?", [
            Choice("Yes: keep both", "Y", "same", a, b, "No label changes."),
            Choice("No: the left one is someone else", "L", "someone_else", a, b, _SOMEONE_ELSE),
            Choice("No: the right one is someone else", "R", "someone_else", b, a, _SOMEONE_ELSE),
        ]
    if not (left and right):
        side, name, unknown, known = ("right", left, b, a) if left else ("left", right, a, b)
        yes = Choice(f"Yes: label it “{name}”", "Y", "move", unknown, known, "Only this image changes.")
        return f"Is the unknown image on the {side} “{name}”?", [yes, no("leave it unknown")]
    if suspect_kind == "wrong_label":
        yes = Choice(f"Yes: move it from “{left}” to “{right}”", "Y", "move", a, b, "Only the left image changes.")
        return f"The left image is labelled “{left}”. Should it be “{right}”?", [yes, no(f"leave it in “{left}”")]
    gone, kept = _merge_order(view, left, right)
    moved = count_of(int((identities == gone).sum()), "image")
    yes = Choice(f"Yes: merge “{gone}” ({moved}) into “{kept}”", "Y", "same", a, b, "The two become one identity.")
    return f"Are “{left}” and “{right}” the same individual?", [yes, no("keep them apart")]


def _image_choices(view: RunView, image: int, other: int, keys: str) -> list[Choice]:
    images = view.corrected.images
    own, theirs = images["identity"][[image, other]]
    choices = []
    if theirs and theirs != own:
        choices.append(Choice(f"Move to “{theirs}”", keys[0], "move", image, other, "Only this image changes."))
    if own:
        choices.append(Choice("Someone else", keys[1], "someone_else", image, other, _SOMEONE_ELSE))
    if images.at[image, "role"] != "excluded":
        choices.append(Choice("Exclude", keys[2], "exclude", image, other, _EXCLUDE))
    return choices


def _merge_order(view: RunView, first: str, second: str) -> tuple[str, str]:
    """The name that a merge drops, and the one that it keeps."""
    return (second, first) if largest_identity((first, second), _sizes(view)) == first else (first, second)


def _sizes(view: RunView) -> dict[str, int]:
    return _given_sizes(view.run, view.status.uid)


@lru_cache(maxsize=2)
def _given_sizes(run: Run, uid: str) -> dict[str, int]:
    return read_identity_sizes(run)
