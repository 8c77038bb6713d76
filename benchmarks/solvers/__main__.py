"""Prints a table of docs/solver.md or docs/method.md as Markdown rows. Needs the `benchmarks` extra, and Linux."""

import argparse

from benchmarks.solvers.approximate import faiss, quality, scaling
from benchmarks.solvers.exact import epochs, ranks, small, stored


def main() -> None:
    tables = {table.__name__: table for table in (stored, epochs, small, ranks, scaling, quality, faiss)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.solvers", description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("cases", nargs="*", help="only these rows: families, STAGE:HARDNESS or KIND:SIZE")
    parser.add_argument("--size", type=int, default=13_620, help="n, for stored, epochs and ranks")
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a peer is ended")
    parser.add_argument("--seed", type=int, default=1, help="of the drawn embeddings; settings were chosen on 0")
    arguments = parser.parse_args()
    tables[arguments.table](arguments)


if __name__ == "__main__":
    main()
