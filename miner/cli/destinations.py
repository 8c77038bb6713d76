"""Where -o may write. An output never replaces an input, and replaces an unrelated file only with --force."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from miner.data.cache_folder import cache_root
from miner.data.digests import file_digest
from miner.errors import InputError
from miner.outputs import replacing
from miner.runs.files import belongs_to_run, source_files
from miner.runs.run import Run

# Whether an existing file is an earlier output of the same command.
IsEarlierOutput = Callable[[Path], bool]


@dataclass(frozen=True)
class Inputs:
    """All that a command reads, and all that its runs were made from."""

    runs: list[Run]
    files: Iterable[str | Path | None] = ()

    def protect(self, *targets: Path) -> None:
        """Refuses a target that is one of them, under any name."""
        for target in targets:
            for run in self.runs:
                if belongs_to_run(run, target):
                    raise InputError(f"{target} is part of the run {run.folder}. Give -o another name.")
        existing = {_file_id(target): target for target in targets if target.is_file()}
        for file in (*self.files, *(file for run in self.runs for file in source_files(run))) if existing else ():
            if file and (same := existing.get(_file_id(file))):
                raise InputError(f"{same} is an input, so it is never overwritten. Give -o another name.")


@contextmanager
def writing(file: Path, inputs: Inputs, is_earlier_output: IsEarlierOutput, *, force: bool) -> Iterator[Path]:
    """A path to write the result to. A bad place fails before the work, and failed work leaves an old file whole."""
    if file.is_dir():
        raise InputError(f"{file} is a folder. Give -o the name of a file.")
    inputs.protect(file)
    if file.exists() and (not file.is_file() or _is_stdout(file)):
        with tempfile.TemporaryDirectory() as scratch:
            yield (draft := Path(scratch, "result" + file.suffix))
            with draft.open("rb") as result, file.open("ab") as stream:
                shutil.copyfileobj(result, stream)
        return
    if file.exists() and file.stat().st_size and not force and not is_earlier_output(file):
        raise InputError(f"{file} already exists. Give -o another name, or add --force to overwrite it.")
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.touch()
        yield draft


def has_header(columns: list[str]) -> IsEarlierOutput:
    """A CSV to which the user has added a column is theirs."""

    def check(file: Path) -> bool:
        with file.open("rb") as lines:
            return lines.readline(10_000).rstrip() == ",".join(columns).encode()

    return check


def has_arrays(*names: str) -> IsEarlierOutput:
    def check(file: Path) -> bool:
        with suppress(BadZipFile), ZipFile(file) as archive:
            return set(archive.namelist()) == {f"{name}.npy" for name in names}
        return False

    return check


def remember(file: Path) -> None:
    """For an output that nothing in it marks as ours. The user's cache keeps an empty file named for its content."""
    with suppress(OSError):
        (record := _record_of(file)).parent.mkdir(parents=True, exist_ok=True)
        record.touch()


def is_remembered(file: Path) -> bool:
    """An output that the user has edited since is theirs."""
    return _record_of(file).exists()


def _record_of(file: Path) -> Path:
    return cache_root() / "outputs" / file_digest(file)


def _file_id(file: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(os.path.expanduser(file))  # noqa: PTH111, PTH116 - making a Path costs more than the calls
        return status.st_dev, status.st_ino
    return None


def _is_stdout(file: Path) -> bool:
    """As /dev/stdout is, when the shell sends it to a file."""
    with suppress(OSError):
        return os.path.samestat(file.stat(), os.fstat(sys.stdout.fileno()))
    return False
