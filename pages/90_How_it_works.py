"""The worked example, one step at a time."""

from miner.dashboard.shell.page import page
from miner.dashboard.ui import url
from miner.dashboard.ui.components import clickable
from miner.dashboard.ui.widgets import caption, finding
from miner.dashboard.views.example import step_html, worked_example

with page("How it works", "The whole method on five images, solved here by the solver that your runs use."):
    finding("Each epoch pairs every image with a look-alike of another identity, and no image is the partner twice.")
    steps = worked_example()
    clickable("example", step_html(steps, url.number("step", 1, 1, len(steps))))
    caption(
        "This is hardness 1. Below that, noise is added to the costs before each solve, so the pairs are hard but "
        "not the very hardest. The arrow keys step too."
    )
