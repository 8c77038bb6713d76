"""Commands that find label errors, and write corrected labels."""

from argparse import Namespace

from miner.cli.console import note, print_csv, writing
from miner.errors import InputError
from miner.runs.run import Run


def suspects(arguments: Namespace) -> None:
    """Print likely label errors as CSV, likeliest first."""
    from miner.review.suspects import find_suspects
    from miner.runs.pair_table import named_pairs
    from miner.runs.verdicts import read_labelled_images
    from miner.spreadsheets import to_csv

    run = Run.open(arguments.run)
    found = find_suspects(run)
    print_csv(to_csv(found[["kind"]].join([named_pairs(read_labelled_images(run), found), found["score"]])))


def labels(arguments: Namespace) -> None:
    """Write a new label file with the verdicts applied."""
    from miner.review.corrected import corrected_labels
    from miner.spreadsheets import to_csv

    if arguments.output.exists():
        raise InputError(f"{arguments.output} already exists, and a label file is never overwritten.")
    if arguments.output.suffix.lower() != ".csv":
        raise InputError(f"The labels are written as CSV, so {arguments.output} should end in .csv.")
    table, root = corrected_labels(Run.open(arguments.run), validation=arguments.val)
    with writing(arguments.output) as draft:
        draft.write_text(to_csv(table), encoding="utf-8-sig")  # Excel needs the mark to see UTF-8
    note([f"Wrote {len(table):,} rows." + (f' To train on them, give --images "{root}".' if root else "")])
