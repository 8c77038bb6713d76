"""Times the solver against lapjv, lap and SciPy. Run `python -m benchmarks.solvers --help`."""
