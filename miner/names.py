"""Lists of names that several packages need. It imports nothing, so the command's parser can use it."""

MODES = ("lap", "random")
SOLVERS = ("auto", "lapjv", "auction")
BOX_COLUMNS = ["x0", "y0", "x1", "y1"]
