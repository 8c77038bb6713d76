"""Why the run's model finds two images alike. The model runs in a child process, as the pages load no torch."""

import io
from dataclasses import dataclass

from PIL import Image

from miner.dashboard.queries.background import Job, Worker
from miner.dashboard.queries.run_view import RunView
from miner.inference.explanation import explain_run_images
from miner.processes import Child


@dataclass(frozen=True)
class HeatMaps:
    similarity: float
    checkpoint: str  # which one, in words
    input_size: tuple[int, int]  # width, height
    inputs: list[bytes]  # as PNG, for each of the two images
    heat: list[bytes]


WORKER: Worker[HeatMaps] = Worker(remembered=50)


def request_heat_maps(view: RunView, a: int, b: int, asked_at: int) -> Job[HeatMaps] | None:
    """`asked_at` is the epochs done when the user asked, so that a miner's later epochs start no new job."""

    def work(child: Child, job: Job[HeatMaps]) -> HeatMaps:
        job.task, job.share = "Loading the model and running it on both images", 0.3
        explanation = child.call(explain_run_images, view.run, a, b)
        height, width = explanation.sides[0].heat.shape
        inputs = [_png(side.input_picture()) for side in explanation.sides]
        heat = [_png(side.heat_picture()) for side in explanation.sides]
        return HeatMaps(explanation.similarity, explanation.checkpoint, (width, height), inputs, heat)

    return WORKER.request((view.run, view.status.uid, a, b, asked_at), work)


def _png(picture: Image.Image) -> bytes:
    encoded = io.BytesIO()
    picture.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
