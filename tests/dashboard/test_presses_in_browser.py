"""Presses that other requests follow closely, in a real browser."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from miner.runs.status import read_status
from miner.runs.verdicts import add_verdict, read_verdicts
from tests.dashboard.browser import control, field, press
from tests.dashboard.small_runs import copy_of
from tests.sample_data import wait_until

# Counts the requests that the tab sends, and loses the next few on demand.
WATCH_REQUESTS = """() => {
    const send = WebSocket.prototype.send;
    Object.assign(window, { requests: 0, toLose: 0 });
    WebSocket.prototype.send = function (message) {
        if (toLose && new TextDecoder().decode(message).includes("undo")) return void toLose--;
        requests++;
        send.call(this, message);
    };
}"""


@pytest.fixture
def held(runs):
    """Presses, and keeps the server at the start of the action until the block ends."""

    @contextmanager
    def hold_action(button):
        (hold := runs / ".hold").touch()
        try:
            button.click()
            wait_until(hold.read_text)
            yield
        finally:
            hold.unlink()

    return hold_action


def await_request(tab, cause=lambda: None):
    """Until the tab has sent its next request, and the server has answered something that was sent after it."""
    tab.evaluate(WATCH_REQUESTS)
    cause()
    tab.wait_for_function("requests > 0")
    tab.evaluate("fetch('/_stcore/health')")


def test_a_poll_does_not_undo_a_press(visit, held, labels):
    tab = visit(f"New_run?browse=data&folder={labels.parent}")
    with held(control(tab.get_by_role("dialog"), "labels.csv")):
        await_request(tab)
    expect(tab.get_by_role("dialog")).to_have_count(0)
    expect(field(tab, "Folder or label file")).to_have_value(str(labels))
    expect(tab.locator(".pm-finding")).to_contain_text("A run would train on")


def test_a_link_does_not_interrupt_a_press(visit, held):
    tab = visit("New_run")
    with held(control(tab, "Use the demo")):
        await_request(tab, control(tab, "Audit my own embeddings").click)
    expect(field(tab, "Embeddings file")).to_be_visible()
    expect(field(tab, "Folder or label file")).to_have_value("demo")


def test_quick_presses_all_act_and_a_lost_one_is_sent_again(visit, held, run):
    judged = copy_of(run, "undone")
    for image in range(4):
        add_verdict(judged, "different", image, image + 40)
    kept = read_verdicts(judged)[0]
    tab = visit("Review?run=undone")
    undo = tab.locator(".pm-verdicts").get_by_role("button", name="Undo")
    tab.evaluate(WATCH_REQUESTS)
    tab.evaluate("toLose = 1")
    with held(undo.nth(0)):
        for place in (0, 1, 1, 2):
            undo.nth(place).click()
    expect(undo).to_have_count(1)
    assert (read_verdicts(judged), read_status(judged).labels_version, tab.evaluate("toLose")) == ([kept], 7, 0)


def test_presses_act_in_their_order_and_keep_the_keyboards_focus(visit, held, live):
    tab = visit("How_it_works?run=live")
    commands = "SELECT name FROM commands ORDER BY id"
    before = len(live.query(commands))
    with held(control(tab, "Recompute costs")):
        press(tab, "Random")
        press(tab, "Assignment (LAP)")
    wait_until(lambda: len(live.query(commands)) == before + 3)
    assert [name for (name,) in live.query(commands)[before:]] == ["refresh", "random", "lap"]

    control(tab, "Pause").press("Enter")
    expect(control(tab, "Resume")).to_be_focused()
    tab.keyboard.press("Enter")
    expect(control(tab, "Pause")).to_be_focused()
