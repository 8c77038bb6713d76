"""Giving, listing and undoing verdicts."""

import json
from collections.abc import Callable
from functools import partial

from miner.dashboard.queries.answers import Choice, describe, question_for
from miner.dashboard.queries.run_view import RunView
from miner.dashboard.shell import actions
from miner.dashboard.ui.gallery import open_pair
from miner.dashboard.ui.markup import Content, Html, action, link, tag
from miner.dashboard.ui.widgets import caption, heading, notice, pager
from miner.dashboard.views.pair_sides import pair_sides
from miner.runs.verdicts import Verdict, add_verdict, contradicted, read_verdicts, undo_verdict

LISTED = 8
OnUndo = Callable[[Verdict], object]


def ask_about_suspect(view: RunView, a: int, b: int, kind: str, facts: Content, pages: Html, on_undo: OnUndo) -> None:
    """With the last verdict on any pair, as answering brings up the next suspect."""
    status = _last_verdict(view, read_verdicts(view.run)), pages
    actions.buttons("suspect", _panel(view, a, b, kind, facts, status), partial(_act, view, on_undo))


def ask_about_opened_pair(view: RunView, a: int, b: int, facts: Content) -> None:
    on_pair = [verdict for verdict in read_verdicts(view.run) if {verdict.a, verdict.b} == {a, b}]
    panel = _panel(view, a, b, "", facts, _last_verdict(view, on_pair))
    actions.buttons("opened-pair", panel, partial(_act, view, None), in_dialog=True)


def show_last_verdict(view: RunView, on_undo: OnUndo) -> None:
    """For a list whose last suspect has been answered."""
    if verdicts := read_verdicts(view.run):
        actions.buttons("suspect", _last_verdict(view, verdicts), partial(_act, view, on_undo))


def show_contradictions(view: RunView) -> None:
    verdicts = read_verdicts(view.run)
    for verdict in contradicted(view.corrected.images, verdicts):
        notice(
            "advice",
            "Two verdicts disagree.",
            f"You said that “{verdict.identity_a}” and “{verdict.identity_b}” are different, but other verdicts have "
            "made them one identity. That holds until you undo it, on the Review page.",
        )


def list_verdicts(view: RunView, on_undo: OnUndo) -> None:
    verdicts = read_verdicts(view.run)
    if not verdicts:
        return
    heading("Your verdicts")
    training = " The miner applies them at its next epoch, and a resumed one keeps them." * (not view.status.audit)
    caption("Newest first.", training)
    shown, links = pager("verdicts", len(verdicts), LISTED)
    lines = (
        tag("li", _undo_button(verdict), _verdict_link(view, verdict, verdicts)) for verdict in verdicts[::-1][shown]
    )
    actions.buttons("verdicts", tag("div", tag("ul.pm-verdicts", lines), links), partial(_act, view, on_undo))


def _panel(view: RunView, a: int, b: int, kind: str, facts: Content, status: Content) -> Html:
    question, identities = question_for(view, a, b, kind), view.corrected.images["identity"]

    def button(classes: str, choice: Choice) -> Html:
        # The press carries what was on the screen, so a late one can never judge another pair or other names.
        verdict = choice.answer, choice.image, choice.other, identities[choice.image], identities[choice.other]
        label = tag("span", choice.label), tag("kbd", choice.key)
        return action(classes, label, value=json.dumps({"verdict": verdict}), data_key=choice.key, title=choice.help)

    under = {image: [button("pm-button", choice) for choice in choices] for image, choices in question.by_image.items()}
    return tag(
        "div.pm-verdict",
        tag("p.pm-summary", tag("b.pm-question", question.text), facts),
        tag("div.pm-answers", (button("pm-button.pm-answer", choice) for choice in question.answers)),
        tag("div.pm-under-answers", status),
        pair_sides(view.corrected, a, b, under),
    )


def _last_verdict(view: RunView, verdicts: list[Verdict]) -> Html:
    if not verdicts:
        return tag("p.pm-last-verdict", "A verdict is stored at once, and can be undone.", role="status")
    words = _verdict_link(view, verdicts[-1], read_verdicts(view.run))
    return tag("p.pm-last-verdict", _undo_button(verdicts[-1], key="U"), "Last verdict:", words, role="status")


def _undo_button(verdict: Verdict, key: str | None = None) -> Html:
    return action("pm-button", "Undo", key and tag("kbd", key), value=json.dumps({"undo": verdict.id}), data_key=key)


def _verdict_link(view: RunView, verdict: Verdict, standing: list[Verdict]) -> Html:
    words = describe(view, verdict, standing)
    return link("pm-name", words, to=open_pair(verdict.a, verdict.b), title=words)


def _act(view: RunView, on_undo: OnUndo | None, value: str) -> None:
    match json.loads(value):
        case {"verdict": [answer, image, other, identity, other_identity]}:
            add_verdict(view.run, answer, image, other, shown=(identity, other_identity))
        case {"undo": verdict}:
            if (undone := undo_verdict(view.run, verdict)) and on_undo:
                on_undo(undone)
