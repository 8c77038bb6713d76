"""Lists of names that several packages need. It is quick to import, so the command's parser can use it."""

from enum import StrEnum

MODES = ("lap", "random")
SOLVERS = ("auto", "lapjv", "auction")
BOX_COLUMNS = ["x0", "y0", "x1", "y1"]
LOSSES = ("mined", "arcface", "subcentre-arcface")


class RecipeName(StrEnum):
    DEFAULT = "default"
    CLASSIC = "classic"
    PIOTTE = "piotte"
