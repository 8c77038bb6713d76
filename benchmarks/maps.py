"""CPU time and faithfulness of a first map, from starting its process to keeping the result.

python -m benchmarks.maps 13624 136240
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import psutil

from miner import PairMiner, watch
from miner.maps.stored import make_layout
from miner.mining.arrays import spread_evenly
from miner.mining.costs import unit_rows
from miner.processes import Child
from miner.runs.run import Run

IMAGES_AN_IDENTITY = 5
CHECKED = 500


def measure(images: int, dimensions: int) -> str:
    rng = np.random.default_rng(0)
    codes = np.arange(images) // IMAGES_AN_IDENTITY
    # Trained embeddings fill far fewer dimensions than they have.
    points = rng.normal(size=(codes[-1] + 1, 24))[codes] + rng.normal(0, 0.45, (images, 24))
    embeddings = unit_rows((points @ rng.normal(size=(24, dimensions))).astype(np.float32))
    with tempfile.TemporaryDirectory() as folder:
        held_out = codes % 10 == 0  # as validation images are, which a refresh does not search
        with watch(Path(folder, "run"), PairMiner(np.where(held_out, -1, codes), unknown=-1)) as monitor:
            monitor.refresh(embeddings)
        run = Run.open(Path(folder, "run"))
        child = Child()
        layout = make_layout(child, run, 1, None, lambda step: None)
        seconds = sum(psutil.Process(child.process.pid).cpu_times()[:2])
        child.close()
    checked = spread_evenly(images, CHECKED)
    nearest = [np.argpartition(embeddings @ -embeddings[image], 1)[1] for image in checked]
    on_map, embedded = np.mean(codes[layout.closest] == codes), np.mean(codes[nearest] == codes[checked])
    return f"| {images:,} | {seconds:.1f} s | {on_map:.0%} | {embedded:.0%} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=int, nargs="+")
    parser.add_argument("--dimensions", type=int, default=128)
    arguments = parser.parse_args()
    print("| Images | CPU time of a first map | Nearest image has the same identity: on the map | In the embedding |")
    print("| --- | --- | --- | --- |")
    for count in arguments.images:
        print(measure(count, arguments.dimensions), flush=True)
