"""The command that shows why the model finds two images similar."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from miner.cli.console import note, print_facts
from miner.errors import InputError
from miner.runs.run import Run

if TYPE_CHECKING:
    from miner.data.catalog import Catalog

_SOFTWARE = "pair-miner explain"


def explain(arguments: Namespace) -> None:
    """Draw what the network saw of two images, and the regions that make them similar."""
    from PIL.PngImagePlugin import PngInfo

    from miner.cli.destinations import Inputs, writing
    from miner.inference.explanation import explain_images
    from miner.model.trained import Model

    if arguments.output.suffix.lower() not in (".png", ""):
        raise InputError(f"The picture is written as PNG, so {arguments.output} should end in .png.")
    run, names = Run.open(arguments.run), [arguments.image, arguments.other]
    with writing(arguments.output, Inputs([run], names), _is_explanation, force=arguments.force) as draft:
        model = Model.load(run, arguments.device or "auto")
        explanation = explain_images(model, [_find(run, name) for name in names])
        text = PngInfo()
        text.add_text("Software", _SOFTWARE)
        explanation.picture().save(draft, "PNG", pnginfo=text)
    if arguments.json:
        heat = [side.heat.astype(float).round(3).tolist() for side in explanation.sides]
        print(json.dumps({"similarity": explanation.similarity, "checkpoint": explanation.checkpoint, "heat": heat}))
    else:
        print_facts({"Similarity": f"{explanation.similarity:.4f}", "Checkpoint": explanation.checkpoint})


def _find(run: Run, name: str) -> Catalog:
    """An image of the run, named as `pairs` and `suspects` name it, or else any file."""
    from miner.inference.explanation import run_image_catalog
    from miner.inference.preparation import read_one_as_trained
    from miner.runs.history import read_images

    images = read_images(run)
    if len(named := images.index[images["path"] == name]):
        if len(named) > 1:
            note([f"The run has {len(named)} images or boxes named {name}. This is the first."])
        return run_image_catalog(run, images, named[0])
    if not Path(name).is_file():
        raise InputError(f"{name} is neither an image of the run, such as {images['path'].iloc[0]}, nor a file.")
    prepared = read_one_as_trained(run, Path(name))
    note(prepared.not_applied.values())
    return prepared.catalog


def _is_explanation(file: Path) -> bool:
    from PIL import Image

    with suppress(OSError), Image.open(file, formats=["PNG"]) as picture:
        return picture.info.get("Software") == _SOFTWARE
    return False
