"""A run's folder and its database."""

import os
import shutil
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from miner.errors import InputError
from miner.outputs import replacing
from miner.runs.migrations import FORMAT_VERSION, format_of, migrate

# Until a new miner's first heartbeat, its creator vouches for it for this long.
STARTUP_SECONDS = 20.0
FROZEN_WEIGHTS = "frozen.safetensors"  # beside the checkpoints, which share it


class RunError(InputError):
    """A run cannot be read, written or steered. The message says why."""


@dataclass(frozen=True)
class Run:
    """Where a run keeps what. Make one with `create` or `open`."""

    folder: Path

    @classmethod
    def create(cls, folder: str | Path, **status: Any) -> Run:
        """Start a new run, whose status row has the given columns."""
        run = cls(Path(folder).absolute())
        if run.folder.exists() and (run.folder.is_file() or any(run.folder.iterdir())):
            raise RunError(f"{folder} already exists, and a run is never overwritten. Choose another name.")
        run.folder.mkdir(parents=True, exist_ok=True)
        try:
            run.epochs_folder.mkdir()
        except FileExistsError:
            raise RunError(f"Another process has just started a run in {folder}.") from None
        run.snapshots_folder.mkdir()
        run.checkpoints_folder.mkdir()
        now = time.time()
        status |= {"uid": uuid.uuid4().hex, "created_at": now, "alive_until": now + STARTUP_SECONDS}
        # Built aside, so that a reader finds either no run or a whole one.
        with replacing(run.database_file) as draft, closing(sqlite3.connect(draft)) as database, database:
            schema = Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
            database.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION};")
            insert(database, "status", **status)
        return run

    @classmethod
    def open(cls, folder: str | Path) -> Run:
        """A run of an older format is migrated. If it cannot be written to, each read migrates a copy in memory."""
        run = cls(Path(folder).absolute())
        with run._connect() as database:
            outdated = run._checked_format(database) < FORMAT_VERSION
        if outdated:
            with suppress(RunError), run.transaction():  # any write migrates
                pass
        return run

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def database_file(self) -> Path:
        return self.folder / "run.sqlite"

    @property
    def thumbnails_file(self) -> Path:
        return self.folder / "thumbnails.sqlite"

    @property
    def settings_file(self) -> Path:
        return self.folder / "settings.toml"

    @property
    def lock_file(self) -> Path:
        return self.folder / "miner.lock"

    @property
    def log_file(self) -> Path:
        return self.folder / "miner.log"

    @property
    def epochs_folder(self) -> Path:
        return self.folder / "epochs"

    @property
    def snapshots_folder(self) -> Path:
        return self.folder / "snapshots"

    @property
    def checkpoints_folder(self) -> Path:
        return self.folder / "checkpoints"

    @property
    def tensorboard_folder(self) -> Path:
        return self.folder / "tensorboard"

    def pairs_file(self, epoch: int) -> Path:
        return self.epochs_folder / f"{epoch:06d}.npy"

    def results_file(self, epoch: int) -> Path:
        return self.epochs_folder / f"{epoch:06d}-results.npy"

    def validation_file(self, epoch: int) -> Path:
        return self.epochs_folder / f"{epoch:06d}-validation.npz"

    def epoch_files(self, epoch: int) -> list[Path]:
        return [self.pairs_file(epoch), self.results_file(epoch), self.validation_file(epoch)]

    def snapshot_file(self, refresh: int) -> Path:
        return self.snapshots_folder / f"{refresh:06d}.npz"

    @property
    def frozen_weights_file(self) -> Path:
        return self.checkpoints_folder / FROZEN_WEIGHTS

    def checkpoint_file(self, epoch: int, *, own_loop: bool = False) -> Path:
        return self.checkpoints_folder / f"{epoch:06d}.{'ckpt' if own_loop else 'safetensors'}"

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[sqlite3.Connection]:
        with self._connect() as database, ExitStack() as stack:
            # A writer takes its lock at once: upgrading a read lock fails without waiting.
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if self._checked_format(database) < FORMAT_VERSION:
                if not write:
                    stored, database = database, stack.enter_context(connect(":memory:"))
                    stored.backup(database)
                migrate(database)
            yield database

    def _checked_format(self, database: sqlite3.Connection) -> int:
        version = format_of(database)
        if version < 1:
            raise RunError(f"{self.folder} is not a run: its run.sqlite is empty, or another program's.")
        if version > FORMAT_VERSION:
            raise RunError(
                f"{self.folder} has run format {version}, and this Pair Miner reads up to {FORMAT_VERSION}. Upgrade it."
            )
        return version

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        if not self.database_file.is_file():
            cause = "it has no run.sqlite" if self.folder.is_dir() else "there is no such folder"
            raise RunError(f"{self.folder} is not a run: {cause}.")
        return connect(self.database_file)

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self.transaction(write=False) as database:
            return database.execute(sql, parameters).fetchall()

    def delete(self) -> None:
        """Remove the run. Files that Pair Miner did not put there stay, and their folder with them."""
        files = self.database_file, self.thumbnails_file, self.settings_file, self.lock_file, self.log_file
        journals = (file.with_suffix(".sqlite-journal") for file in (self.database_file, self.thumbnails_file))
        for file in (*files, *journals, *self.folder.glob(".draft-*")):
            file.unlink(missing_ok=True)
        for folder in (self.epochs_folder, self.snapshots_folder, self.checkpoints_folder, self.tensorboard_folder):
            shutil.rmtree(folder, ignore_errors=True)
        if not self.folder.is_symlink() and not any(self.folder.iterdir()):
            self.folder.rmdir()


def runs_folder() -> Path:
    return Path(os.environ.get("PAIR_MINER_RUNS", "runs")).absolute()


def list_runs(folder: Path) -> list[Path]:
    """The run folders in `folder`, the most recently active first. Broken ones are listed too."""
    changed = {}
    for run in folder.glob("[!.]*"):  # a hidden one is a fork that is still being copied
        with suppress(OSError):  # no run, or one that has just been deleted
            changed[run] = Run(run).database_file.stat().st_mtime
    return sorted(changed, key=changed.__getitem__, reverse=True)


@contextmanager
def connect(file: Path | str) -> Iterator[sqlite3.Connection]:
    """A connection that commits on success. It keeps the rollback journal: WAL is unsafe on network disks."""
    try:
        with closing(sqlite3.connect(file, timeout=30)) as database, database:
            database.row_factory = sqlite3.Row
            yield database
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):  # a bug, not the file's fault
            raise
        raise RunError(f"Cannot use {file}: {error}.") from error


def insert(database: sqlite3.Connection, table: str, **columns: object) -> int:
    """Add a row, and return its id."""
    sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    return database.execute(sql, tuple(columns.values())).lastrowid or 0


def update(database: sqlite3.Connection, table: str, row_id: int, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    database.execute(f"UPDATE {table} SET {assignments} WHERE rowid = ?", (*columns.values(), row_id))
