"""The dashboard: reads runs and sends commands. It never imports torch."""

import os
from importlib import import_module

# A page's matrix products are small, and beside a miner a second BLAS thread only spins. NumPy reads this as it loads;
# the miners that the dashboard starts must not inherit it.
if "OPENBLAS_NUM_THREADS" not in os.environ:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    import_module("numpy")
    os.environ.pop("OPENBLAS_NUM_THREADS", None)
