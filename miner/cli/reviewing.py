"""Commands that find label errors, and write corrected labels."""

from argparse import Namespace

from miner.cli.console import note, print_csv
from miner.errors import InputError
from miner.runs.run import Run


def suspects(arguments: Namespace) -> None:
    """Print likely label errors as CSV, likeliest first."""
    from miner.review.scores import LIKELY
    from miner.review.suspects import about_weak_model, find_suspects, named_suspects
    from miner.spreadsheets import to_csv

    run = Run.open(arguments.run)
    found = find_suspects(run)
    print_csv(to_csv(named_suspects(run, found)))
    note([f"{found['likely'].sum():,} of these {len(found):,} are likely: they score above {LIKELY}."])
    if found["weak_model"].any():
        note([about_weak_model(run)])


def labels(arguments: Namespace) -> None:
    """Write a new label file with the verdicts applied."""
    from miner.cli.destinations import Inputs, is_remembered, remember, writing
    from miner.review.corrected import corrected_file

    if arguments.output.suffix.lower() not in (".csv", ""):
        raise InputError(f"The labels are written as CSV, so {arguments.output} should end in .csv.")
    run = Run.open(arguments.run)
    with writing(arguments.output, Inputs([run]), is_remembered, force=arguments.force) as draft:
        corrected = corrected_file(run, validation=arguments.val)
        draft.write_bytes(corrected.content)
        remember(draft)
    where = f' To train on them, give --images "{corrected.root}".' if corrected.root else ""
    note([*corrected.notes, f"Wrote {corrected.rows:,} rows.{where}"])
