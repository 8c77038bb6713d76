"""Writing files and folders whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from miner.errors import InputError


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `file` only once it is whole and on the disk. A link stays a link."""
    target = Path(os.path.realpath(file))
    draft = _draft_in(target.parent, target.suffix)
    try:
        yield draft
        _flush(draft)
        with suppress(FileNotFoundError):
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.strerror and error.filename in (None, str(draft)):  # a failed write names no file
            raise OSError(f"Cannot write {file}: {error.strerror}.") from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def creating_folder(folder: Path, *, existing: Literal["refuse", "replace", "join"] = "refuse") -> Iterator[Path]:
    """Yield an empty folder to fill, which becomes `folder` only once it is whole and on the disk.

    If `folder` holds files, `existing` says whether to refuse it, to delete them, or to move the new ones among them.
    """
    target = Path(os.path.realpath(folder))
    taken = InputError(f"{folder} already exists, and is not an empty folder. Choose another name.")
    if target.exists() and not (target.is_dir() and (existing != "refuse" or not any(target.iterdir()))):
        raise taken
    # A mount point cannot be renamed, and renaming the working folder would strand the user's shell.
    in_place = os.path.ismount(target) or target == Path.cwd() or (existing == "join" and any(target.glob("*")))
    scratch = _draft_in(target if in_place else target.parent)
    draft = scratch / "new" / target.name  # nested, so that nothing that lists the parent takes it for a finished one
    draft.mkdir(parents=True)
    try:
        yield draft
        for file in filter(Path.is_file, draft.rglob("*")):
            _flush(file)
        if in_place:
            for entry in list(draft.iterdir()):
                entry.replace(target / entry.name)
            return
        try:
            with suppress(FileNotFoundError):
                target.rename(scratch / "old") if existing == "replace" else target.rmdir()
            draft.rename(target)
        except OSError as error:
            if target.is_dir() and any(target.iterdir()):  # another process finished first
                raise taken from error
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _draft_in(folder: Path, suffix: str = "") -> Path:
    """A name that no other writer has, so that two of them never mix their bytes."""
    return folder / f".draft-{uuid.uuid4().hex[:12]}{suffix}"


def _flush(file: Path) -> None:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
