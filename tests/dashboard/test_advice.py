"""Each rule, on a real run that shows its condition and on real runs that do not."""

import pytest

from miner.dashboard.views.advice import advise
from miner.runs.session import Session
from miner.runs.status import read_status
from tests.dashboard.small_runs import html_of, open_page, own_loop, view_of
from tests.sample_data import train, write_folder

STALE, SATURATED, TOO_HARD = "Costs are stale.", "Mining adds little.", "Pairs are too hard."
SLOW = "The solver is the bottleneck."

pytestmark = pytest.mark.usefixtures("narrow")


def titles(run):
    return [advice.title for advice in advise(view_of(run))]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Every individual under two names, so that the hardest pairs are the same picture twice."""
    folder = tmp_path_factory.mktemp("twins")
    for prefix in "ab":
        write_folder(folder, [f"{prefix}{number}" for number in range(16)], 4)
    return folder


def test_a_healthy_run_gets_no_advice(run):
    assert titles(run) == []


@pytest.mark.parametrize(
    ("recipe", "refresh_every", "stale"),
    [("classic", 100, True), ("classic", 3, False), ("default", 100, False)],  # the default renews costs each epoch
)
def test_stale_costs(tmp_path, labels, recipe, refresh_every, stale):
    run = train(tmp_path / "run", labels, epochs=12, recipe=recipe, refresh_every=refresh_every)
    assert (STALE in titles(run)) == stale


@pytest.mark.parametrize(("epochs", "saturated"), [(15, True), (3, False)])
def test_saturation(tmp_path, labels, epochs, saturated):
    run = train(tmp_path / "run", labels, epochs=epochs, hardness=0.4, refresh_every=1)
    assert (SATURATED in titles(run)) == saturated


@pytest.mark.parametrize(("hardness", "lr", "too_hard"), [(1, 1e-9, True), (1, 0.04, False), (0.25, 1e-9, False)])
def test_too_hard_only_for_a_model_that_does_not_improve(tmp_path, twins, hardness, lr, too_hard):
    run = train(tmp_path / "run", twins, epochs=6, hardness=hardness, lr=lr, refresh_every=1)
    assert (TOO_HARD in titles(run)) == too_hard


def test_a_slow_solver_and_the_button_that_takes_the_advice(own_runs):
    run = own_loop(own_runs / "all mining", items=2500, epochs=4, refresh_every=100, solver="lapjv")
    assert titles(run) == [SLOW]
    with Session(run) as session:  # answers commands as a miner does
        session.started = True
        app = open_page("pages/40_Solver.py")
        assert "Solving takes" in html_of(app)
        take = next(button for button in app.button if button.label == "Switch to random")
        assert "Solving takes" not in html_of(take.click().run())
    assert read_status(run).mode == "random"
