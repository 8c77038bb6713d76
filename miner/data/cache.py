"""Decodes each image once, and serves its pixels and thumbnail from memory-mapped files."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from miner.data.cache_folder import cache_root, locked, trim
from miner.data.catalog import Catalog
from miner.data.digests import DIGEST_BYTES
from miner.data.images import Box, Size, cache_record
from miner.data.shards import Records, are_stored, keys_of, write_shard
from miner.data.words import count_of
from miner.errors import InputError
from miner.processes import map_in_parallel
from miner.progress import Progress, silent

_FORMAT = 2  # raise it when decoding or the shard format changes
_SHARD_IMAGES = 2048  # at least; an interrupted decode keeps the shards that it finished
_MOST_SHARDS = 32  # from one decode, as each is an open file


class Pixels:
    """The readable images of a catalog, row for row."""

    def __init__(self, catalog: Catalog, shape: tuple[int, int, int], records: Records):
        self.catalog = catalog
        self.shape = shape  # height, width, channels
        self._records = records  # each is the file's digest, the pixels and the thumbnail
        self._pixels = slice(DIGEST_BYTES, DIGEST_BYTES + math.prod(shape))

    def __len__(self) -> int:
        return len(self._records)

    @cached_property
    def digests(self) -> list[str]:
        """`file_digest` of each row's file."""
        return [record[:DIGEST_BYTES].tobytes().hex() for record in self._records.take(np.arange(len(self)))]

    def take(self, indices: Sequence[int] | np.ndarray) -> np.ndarray:
        """A new (k, H, W, C) uint8 array of these rows."""
        rows = [record[self._pixels] for record in self._records.take(indices)]
        return np.array(rows, np.uint8).reshape(len(rows), *self.shape)

    def thumbnail(self, index: int) -> bytes:
        return self._records.take([index])[0][self._pixels.stop :].tobytes()


def load_pixels(
    catalog: Catalog, size: Size, channels: int, progress: Progress = silent, *, allow_unreadable: bool = False
) -> Pixels:
    """Every crop stretched to `size` (width, height). Only new and changed images are decoded.

    Unreadable images are skipped. If most are, it is an error, unless `allow_unreadable`.
    """
    width, height = size
    if min(size) < 1 or channels not in (1, 3):
        raise InputError(f"Images cannot be loaded at {width} x {height} with {channels} channels.")
    source = hashlib.sha256(os.fsencode(catalog.root)).hexdigest()[:16]
    folder = cache_root() / "pixels" / f"{source}-{width}x{height}x{channels}-v{_FORMAT}"
    crops = catalog.crops()
    keys = _keys(crops, catalog.box_margin, progress)
    with locked(folder, progress):
        absent = np.flatnonzero(~are_stored(folder, keys)).tolist()
        jobs = [(*crops[row], catalog.box_margin, (width, height), channels) for row in absent]
        unreadable = _decode_into(folder, absent, jobs, keys, progress)
        readable = catalog.without(unreadable)
        if 2 * len(unreadable) > len(keys) and not allow_unreadable:
            path, reason = next(item for item in readable.skipped.items() if item[0] not in catalog.skipped)
            raise InputError(
                f"{len(unreadable):,} of the {count_of(len(keys), 'image')} in {catalog.root} cannot be read, "
                f"such as {path}: {reason}."
            )
        records = Records(folder, keys.delete(list(unreadable)))
    trim("pixels/*/*.shard*", keep=records.files)
    return Pixels(readable, (height, width, channels), records)


def _keys(crops: list[tuple[str, Box | None]], margin: float, progress: Progress) -> pd.Index:
    """A number for each crop that changes when its file or its box does."""
    digests = []
    for row, (path, box) in enumerate(crops):
        if row % 256 == 0:
            progress("Checking images for changes", row, len(crops))
        try:
            status = os.stat(path)  # noqa: PTH116 - making a Path costs more than the call
            # The change time too: a file swapped for another from the same archive keeps its size and date.
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        except OSError:
            stamp = "missing"
        digests.append(hashlib.blake2b(f"{path!r} {stamp} {box and (box, margin)}".encode(), digest_size=8).digest())
    progress("Checking images for changes", len(crops), len(crops))
    return keys_of(digests)


def _decode_into(
    folder: Path, rows: list[int], jobs: list[tuple], keys: pd.Index, progress: Progress
) -> dict[int, str]:
    """Stores the rows that can be read, and returns why the others cannot. Those are tried again next time."""
    unreadable = {}

    def records(results: Iterable[bytes | str]) -> Iterator[tuple[int, bytes]]:
        for row, result in zip(rows, results, strict=True):
            if isinstance(result, str):
                unreadable[row] = result
            else:
                yield keys[row], result

    per_shard = max(_SHARD_IMAGES, math.ceil(len(rows) / _MOST_SHARDS))
    with closing(map_in_parallel(cache_record, jobs, "Decoding images", progress)) as results:
        remaining = records(results)
        for _ in range(len(rows) // per_shard + 1):
            write_shard(folder, islice(remaining, per_shard))
    return unreadable
