import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from miner.errors import InputError
from miner.runs.commands import send
from miner.runs.run import Run, RunError, update
from miner.runs.session import Session
from miner.runs.status import STATUS_ROW, read_status


@pytest.fixture
def run(tmp_path):
    return Run.create(tmp_path / "run", mode="lap", hardness=0.5)


def test_commands_are_acknowledged_while_the_miner_is_busy_elsewhere(run):
    with Session(run):
        assert send(run, "hardness", 0.25) == "Hardness will be 0.25 from the next epoch."
        send(run, "random")
        send(run, "refresh")
        status = read_status(run)
    assert (status.hardness, status.mode, status.refresh_requested) == (0.25, "random", True)


def test_commands_from_many_senders_are_each_applied_once_in_order(run):
    values = [i / 20 for i in range(20)]
    with Session(run), ThreadPoolExecutor(6) as senders:
        list(senders.map(lambda value: send(run, "hardness", value), values))
    sent = [value for (value,) in run.query("SELECT value FROM commands ORDER BY id")]
    applied = [text for (text,) in run.query("SELECT text FROM events WHERE kind = 'command' ORDER BY id")]
    assert sorted(sent) == values
    assert applied == [f"Hardness will be {value:g} from the next epoch." for value in sent]
    assert read_status(run).hardness == sent[-1]


def test_a_pause_holds_the_work_until_a_stop_ends_it(run):
    with Session(run) as session, ThreadPoolExecutor(1) as worker:
        send(run, "pause")
        work = worker.submit(session.progress, "Working")
        time.sleep(0.3)
        assert (read_status(run).state, work.done()) == ("paused", False)
        send(run, "stop")
        work.result()
    assert read_status(run).state == "stopped"


def test_two_miners_cannot_take_one_run(run):
    with Session(run):
        with pytest.raises(RunError, match="Another miner"), Session(run):
            pass
        assert read_status(run).active


def test_a_failure_is_recorded_with_its_cause(run):
    with pytest.raises(KeyError), Session(run):
        raise KeyError("lost")
    assert (read_status(run).state, read_status(run).error) == ("failed", "KeyError: 'lost'")


def test_a_command_to_a_dead_miner_says_so_and_is_not_left_behind(run):
    with run.transaction() as database:
        update(database, "status", STATUS_ROW, state="running", alive_until=time.time() + 0.3)
    with pytest.raises(RunError, match=r"not running \(the run is failed\)"):
        send(run, "stop")
    assert not run.query("SELECT * FROM commands")


def test_a_held_lock_keeps_a_silent_miner_alive(run):
    from filelock import FileLock

    with run.transaction() as database:
        update(database, "status", STATUS_ROW, state="running", alive_until=0)
    with FileLock(run.lock_file):
        assert read_status(run).state == "running"
    assert read_status(run).state == "failed"


@pytest.mark.parametrize(("name", "value"), [("hardness", None), ("hardness", 2.0), ("stop", 1.0), ("faster", None)])
def test_a_bad_command_is_refused(run, name, value):
    with pytest.raises(InputError, match=name):
        send(run, name, value)
