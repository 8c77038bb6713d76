"""The cache's file format: records, then an index of their keys and extents, then the number of records.

A shard is written aside, renamed into place and never changed, so a reader needs no lock.
"""

import os
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

INDEX = np.dtype([("key", "<u8"), ("start", "<i8"), ("end", "<i8")])
_COUNT = np.dtype("<i8")


@dataclass(frozen=True, eq=False)
class Shard:
    path: Path
    index: np.ndarray

    def map(self) -> np.ndarray:
        """The file's bytes, paged in as they are used. Also marks it as recently used."""
        os.utime(self.path)
        return np.asarray(np.memmap(self.path, dtype=np.uint8, mode="r"))


class Records:
    """The stored record of each key, row for row. The caller holds the folder's lock while this is made."""

    def __init__(self, folder: Path, keys: pd.Index) -> None:
        shards = _read_shards(folder)
        self._places = _records_by_key(shards).loc[keys][["shard", "start", "end"]].to_numpy(np.int64)
        self._maps = {int(number): shards[number].map() for number in np.unique(self._places[:, 0])}
        self.files = {shards[number].path for number in self._maps}

    def __len__(self) -> int:
        return len(self._places)

    def take(self, rows: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        """Each record's bytes, not copied."""
        places = self._places[np.asarray(rows, dtype=np.intp)].tolist()
        return [self._maps[shard][start:end] for shard, start, end in places]


def keys_of(digests: Iterable[bytes]) -> pd.Index:
    """A key from each digest of 8 bytes."""
    return pd.Index(np.frombuffer(b"".join(digests), INDEX["key"]))


def are_stored(folder: Path, keys: pd.Index) -> np.ndarray:
    return keys.isin(_records_by_key(_read_shards(folder)).index)


def write_shard(folder: Path, records: Iterable[tuple[int, bytes]]) -> None:
    """Stores (key, record) pairs. The caller holds the folder's lock."""
    draft = folder / "draft.shard-part"
    try:
        # Written as a stream: a full disk is then an error, where a write to a memory map would be a crash.
        with draft.open("wb") as file:
            index = []
            start = 0
            for key, record in records:
                index.append((key, start, start := start + file.write(record)))
            file.write(np.array(index, INDEX).tobytes() + np.array(len(index), _COUNT).tobytes())
        if index:
            draft.replace(folder / f"{uuid.uuid4().hex}.shard")
    finally:
        draft.unlink(missing_ok=True)


def _read_shards(folder: Path) -> list[Shard]:
    """The folder's shards. One that a power cut or a copy has cut short is deleted."""
    shards = []
    for path in sorted(folder.glob("*.shard")):
        if (index := _read_index(path)) is None:
            path.unlink()
        else:
            shards.append(Shard(path, index))
    return shards


def _records_by_key(shards: list[Shard]) -> pd.DataFrame:
    """The `shard`, `start` and `end` of every stored record."""
    records = pd.DataFrame(np.concatenate([np.empty(0, INDEX), *(shard.index for shard in shards)]))
    records["shard"] = np.repeat(np.arange(len(shards)), [len(shard.index) for shard in shards] or 0)
    return records.drop_duplicates("key").set_index("key")


def _read_index(path: Path) -> np.ndarray | None:
    count_at = path.stat().st_size - _COUNT.itemsize
    count = int(np.fromfile(path, _COUNT, offset=count_at)[0]) if count_at > 0 else 0
    index_at = count_at - count * INDEX.itemsize
    if count <= 0 or index_at <= 0:
        return None
    index = np.fromfile(path, INDEX, count, offset=index_at)
    return index if index["end"][-1] == index_at else None
