"""Whether `explain`'s heat falls on a mark that was planted on two different synthetic whales, and not on the sea.

python -m benchmarks.explanations RUN... [--pairs N]

Train each RUN on the demo. Its network has never seen such a mark, so the mark need not be why it finds two whales
alike: the figures are given for all pairs, and for those whose similarity the mark raises by more than 0.1.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from miner.data.demo.fluke import WIDTH, draw_fluke
from miner.data.demo.photo import draw_photo
from miner.inference.explanation import Explanation, explain_images
from miner.inference.preparation import read_one_as_trained
from miner.model.trained import Model
from miner.runs.run import Run

_RADIUS = 24
FIRST_SEED = 100  # the method was chosen on lower ones


@dataclass(frozen=True)
class MarkedPhoto:
    photo: Image.Image
    unmarked: Image.Image
    mark: np.ndarray  # (height, width) of bool
    fluke: np.ndarray


def marked_pair(seed: int) -> list[MarkedPhoto]:
    """The mark is a dark spot in a white ring, at the same place on both flukes. Pose, sea and light differ."""
    place = np.random.default_rng(seed)
    centre = WIDTH / 2 + place.choice([-1, 1]) * place.uniform(45, 85), place.uniform(70, 82)
    photos = []
    for whale in (1, 2):
        plain = draw_fluke(np.random.default_rng([seed, whale, 1]), np.random.default_rng([seed, whale, 2]))

        def photograph(fluke: Image.Image, whale: int = whale, outline: Image.Image = plain) -> Image.Image:
            fluke.putalpha(outline.getchannel("A"))
            return draw_photo(fluke, np.random.default_rng([seed, whale, 3]))

        def where_paint_shows(radius: float, plain: Image.Image = plain) -> np.ndarray:
            black, white = (np.asarray(photograph(_with_disc(plain, centre, radius, ink)), int) for ink in (0, 255))
            return (white - black).mean(axis=2) > 40

        marked = _with_disc(_with_disc(plain, centre, _RADIUS, 240), centre, _RADIUS / 2, 20)
        masks = where_paint_shows(_RADIUS), where_paint_shows(WIDTH)
        photos.append(MarkedPhoto(photograph(marked), photograph(plain.copy()), *masks))
    return photos


def _with_disc(fluke: Image.Image, centre: tuple[float, float], radius: float, grey: int) -> Image.Image:
    painted = fluke.copy()
    ImageDraw.Draw(painted).circle(centre, radius, fill=(grey, grey, grey, 255))
    return painted


def explained(model: Model, photos: list[Image.Image]) -> Explanation:
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{side}.png") for side in "ab"]
        for photo, file in zip(photos, files, strict=True):
            photo.save(file)
        return explain_images(model, [read_one_as_trained(model.run, file).catalog for file in files])


def measure(model: Model, pair: list[MarkedPhoto]) -> list[dict[str, float]]:
    without = explained(model, [each.unmarked for each in pair])
    started = time.process_time()
    explanation = explained(model, [each.photo for each in pair])
    shared = {"gain": explanation.similarity - without.similarity, "CPU seconds": time.process_time() - started}
    rows = []
    for side, each in zip(explanation.sides, pair, strict=True):
        heat = np.asarray(Image.fromarray(side.heat).resize(each.photo.size, Image.Resampling.BILINEAR))
        peak = np.unravel_index(heat.argmax(), heat.shape)
        places = {"mark": each.mark, "rest of fluke": each.fluke & ~each.mark, "sea": ~each.fluke}
        peaks = {f"peak on {name}": float(places[name][peak]) for name in ("mark", "sea")}
        means = {f"heat on {name}": heat[place].mean() for name, place in places.items()}
        rows.append(shared | peaks | means | {"mark's area": each.mark.mean(), "sea's area": places["sea"].mean()})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", metavar="RUN", type=Path, nargs="+")
    parser.add_argument("--pairs", type=int, default=20)
    arguments = parser.parse_args()
    pairs = [marked_pair(FIRST_SEED + number) for number in range(arguments.pairs)]
    for folder in arguments.runs:
        model = Model.load(Run.open(folder), "cpu")
        table = pd.DataFrame([row for pair in pairs for row in measure(model, pair)])
        raised = table[table["gain"] > 0.1]
        means = {f"all {len(table)} photos": table.mean(), f"{len(raised)} with a gain": raised.mean()}
        print(folder, model.network.architecture.backbone, "\n", pd.DataFrame(means).round(2), flush=True)


if __name__ == "__main__":
    main()
