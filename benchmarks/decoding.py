"""Times the image cache against plain Pillow loops.

python benchmarks/decoding.py                  # on generated 12-megapixel JPEGs
python benchmarks/decoding.py --data FOLDER    # on your own images
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from miner.data.cache import load_pixels
from miner.data.catalog import load_catalog
from miner.data.demo.fluke import draw_fluke
from miner.data.demo.photo import draw_photo


def generate_photos(folder: Path, count: int, megapixels: float, grain: float) -> None:
    """Enlarged demo photos with sensor grain, which sets the file size and so the cost of entropy decoding."""
    rng = np.random.default_rng(0)
    height = round((megapixels * 1e6 * 3 / 4) ** 0.5)
    width = height * 4 // 3
    noise = (grain * rng.standard_normal((height, width, 1), np.float32)).round().astype(np.int16)
    for number in range(count):
        photo = draw_photo(draw_fluke(rng, rng), rng).resize((width, height), Image.Resampling.BICUBIC)
        pixels = (np.asarray(photo) + noise).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{number}.jpg", quality=90)


def open_and_resize(path: str, size: tuple[int, int], draft: bool = False) -> np.ndarray:
    with Image.open(path) as image:
        if draft:
            image.draft("RGB", size)
        return np.asarray(image.convert("RGB").resize(size, Image.Resampling.BILINEAR))


def compare(data: str, size: tuple[int, int], repeats: int) -> None:
    paths = [path for path, _ in load_catalog(data, labelled=False).crops()]

    def tuned_loop() -> object:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(lambda path: open_and_resize(path, size, draft=True), paths))

    def start() -> object:
        return load_pixels(load_catalog(data, labelled=False), size, 3)

    methods: dict[str, Callable[[], object]] = {
        "plain Pillow loop": lambda: [open_and_resize(path, size) for path in paths],
        "Pillow with draft() and threads": tuned_loop,
        "first start, with thumbnails": start,
        "second start": start,
    }
    seconds: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as cache:
            os.environ["PAIR_MINER_CACHE"] = cache
            for name, method in methods.items():
                began = time.perf_counter()
                method()
                seconds[name].append(time.perf_counter() - began)

    megabytes = statistics.mean(Path(path).stat().st_size for path in paths) / 1e6
    print(f"{len(paths):,} images of {megabytes:.3g} MB, to {size[0]} x {size[1]}; median of {repeats}")
    plain = statistics.median(seconds["plain Pillow loop"])
    for name, times in seconds.items():
        median = statistics.median(times)
        print(f"{name:<34}{median:7.2f} s ({min(times):.2f} to {max(times):.2f}){plain / median:8.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", help="a folder or label file, in place of generated photos")
    parser.add_argument("--count", type=int, default=60, help="photos to generate")
    parser.add_argument("--megapixels", type=float, default=12)
    parser.add_argument("--grain", type=float, default=6, help="of generated photos, in grey levels")
    parser.add_argument("--size", type=int, default=224, help="side of the network's input")
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not args.data:
            generate_photos(Path(folder), args.count, args.megapixels, args.grain)
        compare(args.data or folder, (args.size, args.size), args.repeats)


if __name__ == "__main__":
    main()
