"""Reads a file of embeddings, and finds the row that belongs to each image of a catalog."""

import posixpath
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from miner.data.catalog import Catalog
from miner.data.path_matching import paths_named
from miner.data.words import count_of, some_of
from miner.errors import InputError, cannot_read


@dataclass(frozen=True)
class EmbeddingFile:
    path: Path
    embeddings: np.ndarray  # (n, d)
    names: list[str] | None  # each row's image, if the file says


def read_embedding_file(path: Path) -> EmbeddingFile:
    """An .npy, or an .npz with `embeddings` and perhaps `paths`. Nothing is unpickled."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file)
            embeddings, names = (loaded, None) if isinstance(loaded, np.ndarray) else _named_arrays(loaded, path)
    except InputError:
        raise
    except OSError as error:
        raise cannot_read(path, error) from error
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is not a whole .npy or .npz file of plain arrays. Save the embeddings with numpy.save, and any "
            "paths as an array of dtype str."
        ) from error
    if embeddings.ndim != 2 or embeddings.dtype.kind not in "fiub":
        raise InputError(
            f"{path} must hold a row of numbers for each image, not {embeddings.dtype} {embeddings.shape}."
        )
    if names is not None and (names.shape != (len(embeddings),) or names.dtype.kind != "U"):
        raise InputError(f"{path} must hold {len(embeddings):,} paths as text, not {names.dtype} {names.shape}.")
    paths = None if names is None else [posixpath.normpath(name.replace("\\", "/")) for name in names.tolist()]
    return EmbeddingFile(path, embeddings, paths)


def _named_arrays(archive: np.lib.npyio.NpzFile, path: Path) -> tuple[np.ndarray, np.ndarray | None]:
    if any(name.endswith("data.pkl") for name in archive.files):
        raise InputError(f"{path} is a torch.save file. Save the tensor with numpy.save instead.")
    if "embeddings" not in archive and len(archive.files) != 1:
        raise InputError(f"{path} has no array named embeddings. Its arrays are: {some_of(archive.files, 8)}.")
    embeddings = archive["embeddings" if "embeddings" in archive else archive.files[0]]
    return np.asarray(embeddings), archive.get("paths")


def embedding_rows(file: EmbeddingFile, catalog: Catalog, source: str) -> tuple[Catalog, np.ndarray]:
    """The catalog's images that have an embedding, and the row of each."""
    rows = _by_position(file, catalog, source) if file.names is None else _by_name(file, file.names, catalog)
    lacking = np.flatnonzero(rows < 0)
    if 2 * len(lacking) > len(rows):
        raise InputError(
            f"{file.path} has no embedding for {len(lacking):,} of the {count_of(len(rows), 'image')} in {source} "
            f"({some_of(catalog.table.path[lacking])}). Its own paths are: {some_of(file.names or ())}."
        )
    catalog, rows = catalog.without(dict.fromkeys(lacking.tolist(), "it has no embedding")), rows[rows >= 0]
    if file.names is not None and (others := len(file.names) - len(rows)):
        catalog.notes.append(f"Passed over {count_of(others, 'embedding')} of images that are not in {source}.")
    return catalog, rows


def _by_position(file: EmbeddingFile, catalog: Catalog, source: str) -> np.ndarray:
    if not catalog.listed:
        raise InputError(
            f"{file.path} has no paths, and the folder {source} has no order of rows. Give a label file in the "
            "embeddings' order, or an .npz with the arrays embeddings and paths."
        )
    if len(file.embeddings) != catalog.listed:
        raise InputError(
            f"{file.path} has {count_of(len(file.embeddings), 'row')}, but {source} lists "
            f"{count_of(catalog.listed, 'image')}. It needs a row for each, in the same order, unknown ones included."
        )
    return catalog.table["position"].to_numpy()


def _by_name(file: EmbeddingFile, names: list[str], catalog: Catalog) -> np.ndarray:
    """-1 for none. The boxes of one photo come in the same order in both."""
    paths = catalog.table.path.tolist()
    embedded, listed = defaultdict(list), defaultdict(list)
    for row, (name, fits) in enumerate(zip(names, paths_named(names, paths), strict=True)):
        if len(fits) > 1:
            raise InputError(f"{name} in {file.path} fits {count_of(len(fits), 'image')} ({some_of(fits)}).")
        for path in fits:
            embedded[path].append(row)
    for row, path in enumerate(paths):
        listed[path].append(row)
    rows = np.full(len(paths), -1)
    for path, found in embedded.items():
        if len(found) != len(listed[path]):
            raise InputError(
                f"{file.path} has {count_of(len(found), 'embedding')} for {path} "
                f"({some_of(names[row] for row in found)}), and the data needs {len(listed[path])}."
            )
        rows[listed[path]] = found
    return rows
