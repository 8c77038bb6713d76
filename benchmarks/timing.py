"""What the benchmarks of the commands and of the pages share: the work folder, and the tables kept in it."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

from tests.sample_data import write_folder

SIZES = 400, 13_624, 136_240
IMAGES_AN_IDENTITY = 4


def parse_arguments(description: str | None, parts: Iterable[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=lambda path: Path(path).absolute(), help="keeps the data, runs and figures")
    parser.add_argument("--images", type=int, nargs="+", default=SIZES)
    parser.add_argument("--only", nargs="*", choices=list(parts), default=list(parts), help="with none, only prepare")
    return parser.parse_args()


def image_folder(work: Path, images: int, seed: int = 0) -> Path:
    """Synthetic and 24 pixels across, so that our own work shows and the network's does not."""
    folder = work / f"{images}-images"
    if not folder.exists():
        write_folder(folder.with_suffix(".draft"), images // IMAGES_AN_IDENTITY, IMAGES_AN_IDENTITY, seed).rename(
            folder
        )
    return folder


def trained_run(work: Path, images: int) -> Path:
    """Where the benchmark of the commands trains, and that of the pages looks."""
    return work / f"{images}-trained" / "run"


class Table:
    """Figures that are stored as they come, so that a table can be measured in parts."""

    def __init__(self, work: Path, title: str) -> None:
        self._title, self._file = title, work / f"{title.lower().replace(' ', '-')}.json"
        self._rows: dict[str, dict[str, str]] = json.loads(self._file.read_text()) if self._file.exists() else {}

    def record(self, row: str, images: int, figure: str) -> None:
        print(f"{images:>9,} | {row:<48} | {figure}", flush=True)
        self._rows.setdefault(row, {})[str(images)] = figure
        self._file.write_text(json.dumps(self._rows))

    def markdown(self) -> str:
        sizes = sorted({int(size) for cells in self._rows.values() for size in cells})
        rows = ([row, *(cells.get(str(size), "") for size in sizes)] for row, cells in self._rows.items())
        lines = [[self._title, *(f"{size:,} images" for size in sizes)], ["---"] * (len(sizes) + 1), *rows]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def in_seconds(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 10 else 0}f} s"


def in_gigabytes(kibibytes: int) -> str:
    return f"{kibibytes * 1024 / 1e9:.2f} GB"
