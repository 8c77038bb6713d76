"""Times the solver against lapjv, lap, SciPy and faiss. Run `python -m benchmarks.solvers --help`."""
