import operator
import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest

from miner.processes import ChildDied, call_in_child


def never():
    pass


def test_a_child_returns_an_array_whatever_it_prints():
    assert call_in_child(os.write, 1, b"noise", check=never) == 5
    matrix = np.arange(300_000.0).reshape(500, -1)
    assert np.array_equal(call_in_child(operator.neg, matrix, check=never), -matrix)


def test_an_error_comes_back_with_its_traceback_and_a_crash_with_its_code():
    with pytest.raises(ZeroDivisionError) as raised:
        call_in_child(operator.truediv, 1, 0, check=never)
    assert "Traceback" in str(raised.value.__cause__)
    with pytest.raises(ChildDied, match="code 3"):
        call_in_child(os._exit, 3, check=never)


def test_a_check_that_raises_ends_the_child():
    def cancel():
        raise KeyboardInterrupt

    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        call_in_child(time.sleep, 600, check=cancel)
    assert set(psutil.Process().children()) <= before


BUSY_CHILD = """
from miner.processes import call_in_child
call_in_child(exec, "import os, time; os.write(2, b'busy'); time.sleep(600)", check=int)
"""


def test_a_busy_child_ends_with_its_parent():
    with subprocess.Popen([sys.executable, "-c", BUSY_CHILD], stderr=subprocess.PIPE) as parent:
        assert parent.stderr.read(4) == b"busy"
        parent.kill()
        parent.communicate(timeout=60)  # the pipe closes only when the child, which shares it, has ended too
