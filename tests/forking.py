"""Real processes that start with torch loaded, which saves each of them seconds."""

import multiprocessing
import os
import runpy
import sys
from contextlib import suppress
from types import ModuleType

import psutil

# macOS's own libraries are unsafe after a fork, and Windows has none.
CONTEXT = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
multiprocessing.set_forkserver_preload(["tests.preloaded"])


class Forked:
    """As `python -m MODULE ARGUMENTS` in a session of its own, with its output in the file `log`."""

    def __init__(self, log, module, *arguments, **variables):
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        self._log = log
        self._process = CONTEXT.Process(target=_run, args=(log, module, list(map(str, arguments)), environment))
        # The child would run the main module again, and Streamlit makes that the last page that was drawn.
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            self._process.start()
        finally:
            sys.modules["__main__"] = main
        self.pid = self._process.pid

    def output(self):
        return self._log.read_text("utf-8")

    def children(self):
        return psutil.Process(self.pid).children(recursive=True)

    def wait(self, seconds=300):
        """The exit code."""
        self._process.join(seconds)
        assert not self._process.is_alive(), self.output()
        return self._process.exitcode

    def finish(self, expect=0):
        """Wait for the end, check the exit code, and return the output."""
        assert self.wait() == expect, self.output()
        assert "Traceback" not in self.output()
        return self.output()

    def kill(self):
        self._process.kill()
        self.wait()

    def close(self):
        """Kill it and its children, if it is still alive."""
        if self._process.is_alive():
            with suppress(psutil.NoSuchProcess):
                for child in self.children():
                    child.kill()
            self.kill()


def _run(log, module, arguments, environment):
    if sys.platform != "win32":
        os.setsid()
    with log.open("wb") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv[1:] = arguments
    runpy.run_module(module, run_name="__main__", alter_sys=True)
