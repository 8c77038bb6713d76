"""Why the model finds two images similar. Torch is imported only where the model runs, so the pages can import this."""

import io
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from miner.data.catalog import COLUMNS, Catalog
from miner.errors import InputError
from miner.inference.run_images import located
from miner.progress import silent
from miner.runs.history import read_images
from miner.runs.run import Run
from miner.runs.settings import read_settings
from miner.runs.status import read_status

if TYPE_CHECKING:
    from miner.model.trained import Model

_SHOWN_SIDE = 384
# From no heat to the most: a colour, and how much of it covers the picture.
_HEAT_COLOURS = np.array([(0, 0, 0, 0.35), (190, 20, 60, 0.45), (255, 120, 0, 0.55), (255, 240, 60, 0.6)])


@dataclass(frozen=True)
class Side:
    """One of the two images."""

    pixels: np.ndarray  # (height, width, channels) uint8, as the network took them
    heat: np.ndarray  # (height, width), from 0 to 1 at this image's hottest place
    thumbnail: bytes

    def input_picture(self) -> Image.Image:
        """The network's input, enlarged so that its pixels show."""
        picture = Image.fromarray(self.pixels.squeeze()).convert("RGB")
        scale = max(1, _SHOWN_SIDE // max(picture.size))
        return picture.resize((scale * picture.width, scale * picture.height), Image.Resampling.NEAREST)

    def heat_picture(self) -> Image.Image:
        """The heat over a grey copy of the image, at the size of `input_picture`."""
        size = self.input_picture().size
        grey = Image.open(io.BytesIO(self.thumbnail)).convert("L").resize(size, Image.Resampling.BILINEAR)
        heat = np.asarray(Image.fromarray(self.heat).resize(size, Image.Resampling.BICUBIC))
        levels = np.linspace(0, 1, len(_HEAT_COLOURS))
        paint = np.stack([np.interp(heat, levels, channel) for channel in _HEAT_COLOURS.T], axis=2)
        colour, cover = paint[..., :3], paint[..., 3:]
        return Image.fromarray((np.asarray(grey)[..., None] * (1 - cover) + colour * cover).astype(np.uint8))


@dataclass(frozen=True)
class Explanation:
    similarity: float  # the cosine of the two embeddings
    checkpoint: str  # which one, in words
    sides: list[Side]

    def picture(self) -> Image.Image:
        """Both inputs, above both heat maps."""
        columns = [
            np.vstack([np.asarray(side.input_picture()), np.asarray(side.heat_picture())]) for side in self.sides
        ]
        return Image.fromarray(np.hstack(columns))


def explain_images(model: Model, catalogs: list[Catalog]) -> Explanation:
    """Each of the two catalogs holds one image."""
    import torch

    from miner.inference.embedding import model_pixels
    from miner.inference.heat import heat_maps

    stores = [model_pixels(model, catalog, silent) for catalog in catalogs]
    pixels = np.concatenate([store.take([0]) for store in stores])
    images = torch.from_numpy(pixels).to(model.network.mean.device).permute(0, 3, 1, 2) / 255
    similarity, heat = heat_maps(model.network.requires_grad_(False), images)
    sides = [Side(pixels[side], heat[side].numpy(), store.thumbnail(0)) for side, store in enumerate(stores)]
    return Explanation(similarity, model.checkpoint, sides)


def run_image_catalog(run: Run, images: pd.DataFrame, image: int) -> Catalog:
    """One of the run's images, cropped as it was in training."""
    row = located(run, images.loc[[image]], silent)
    if not Path(row["root"][image], row["path"][image]).is_file():
        raise InputError(
            f"The image {row['path'][image]} is no longer in {row['root'][image]}. "
            f"If the data has moved, correct `data`, `images` or `val` in {run.settings_file}."
        )
    margin = read_settings(run.settings_file).box_margin
    return Catalog(Path(row["root"][image]), row[COLUMNS].reset_index(drop=True), box_margin=margin)


def explain_run_images(run: Run, a: int, b: int) -> Explanation:
    """For two of the run's image ids, on the CPU. The model stays loaded until the run has another checkpoint."""
    from miner.model.checkpoints import chosen_epoch

    uid = read_status(run).uid
    model, images = _model(run, uid, chosen_epoch(run)), _images(run, uid)
    return explain_images(model, [run_image_catalog(run, images, image) for image in (a, b)])


@lru_cache(maxsize=1)
def _model(run: Run, uid: str, checkpoint: tuple[int, str]) -> Model:
    from miner.model.trained import Model

    return Model.load(run, "cpu")


@lru_cache(maxsize=1)
def _images(run: Run, uid: str) -> pd.DataFrame:
    return read_images(run)
