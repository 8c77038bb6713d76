"""`python -m tests.small_disk SCRIPT` runs each line of a shell script, with an 8 MB disk that only it sees at $DISK.

A line that starts with `miner` is the command. It is forked, so it need not import torch again.
"""

import ctypes
import multiprocessing
import os
import shlex
import subprocess
import sys
from pathlib import Path

from miner.cli import run

UNSUPPORTED = 77  # the exit code where the system gives no private mounts
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000  # as in sched.h


def mount_private_disk():
    """As `unshare --map-root-user --mount` would."""
    maps = {"setgroups": "deny", "uid_map": f"0 {os.getuid()} 1", "gid_map": f"0 {os.getgid()} 1"}
    if ctypes.CDLL(None).unshare(CLONE_NEWNS | CLONE_NEWUSER):
        raise OSError("unshare failed")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    shell('mount -t tmpfs -o size=8m none "$DISK"')


def shell(line):
    subprocess.run(line, shell=True, check=True)


def miner(line):
    sys.argv[:] = map(os.path.expandvars, shlex.split(line))
    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    process.join()
    if process.exitcode:
        print("exit", process.exitcode, flush=True)


if __name__ == "__main__":
    try:
        mount_private_disk()
    except OSError, subprocess.CalledProcessError:
        sys.exit(UNSUPPORTED)
    for line in map(str.strip, sys.argv[1].splitlines()):
        (miner if line.startswith("miner ") else shell)(line)
