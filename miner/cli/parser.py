"""The commands and their flags."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, get_args

from miner.cli import audit, doctor, explaining, modelling, reviewing, running
from miner.data.options import DataOptions
from miner.runs.commands import COMMANDS
from miner.runs.settings import Settings

_DATA = "demo, an image folder or a label file"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pair-miner", description="Train a Siamese network on pairs mined by linear assignment."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    settings = {setting.name: setting for setting in fields(Settings)}

    def command(
        action: Callable[[argparse.Namespace], None], *, on_run: bool = True, writes: str = ""
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(action.__name__, help=action.__doc__, description=action.__doc__)
        subparser.set_defaults(action=action)
        if on_run:
            subparser.add_argument("run", metavar="RUN", type=Path, help="a run's folder")
        if writes:
            subparser.add_argument("-o", "--output", metavar=writes, type=Path, required=True)
        if writes and writes != "NEW_RUN":
            _add_force(subparser)
        return subparser

    dashboard = command(running.dashboard, on_run=False)
    dashboard.add_argument("--runs", metavar="DIR", type=Path, help="default: $PAIR_MINER_RUNS, or else ./runs")
    dashboard.add_argument("--port", metavar="N", type=int, help="default: the first free one from 8501")

    inspect = command(modelling.inspect, on_run=False)
    _add_data(inspect)
    inspect.add_argument("--labels-only", action="store_true", help="read the labels, and touch no image")
    _add_settings(inspect, [settings["val_fraction"], settings["seed"]])

    train = command(running.train, on_run=False)
    # torchrun mistakes --run for short for one of its own flags, even after the module's name.
    train.add_argument("--run", "--run-dir", type=Path, required=True, help="a new folder for the run")
    train.add_argument("--config", metavar="FILE.toml", type=Path, help="settings; flags win over it")
    _add_settings(
        train, [setting for setting in fields(Settings)[len(fields(DataOptions)) :] if setting.name != "data"]
    )
    _add_data(train, nargs="?")

    auditing = command(audit.audit, on_run=False)
    auditing.add_argument(
        "--embeddings",
        metavar="FILE",
        type=Path,
        required=True,
        help=".npy in a label file's order, or .npz from embed",
    )
    auditing.add_argument("--run", type=Path, required=True, help="a new folder for the run")
    _add_settings(auditing, [settings["solver"]])
    _add_data(auditing)

    command(running.resume).add_argument("--epochs", metavar="N", type=int, help="epochs in all")

    send = command(running.send)
    send.add_argument("command", choices=COMMANDS)
    send.add_argument("value", nargs="?", type=float, help="the hardness, from 0 to 1")

    status = command(running.status)
    command(running.pairs).add_argument("--epoch", metavar="N", type=int, help="default: the last finished")

    evaluate = command(modelling.evaluate)
    _add_data(evaluate)
    evaluate.add_argument("--split", choices=("all", "train", "val", "test"), help="default: test if there is one")
    evaluate.add_argument("-o", "--output", metavar="FILE.csv", type=Path, help="write a row for each image scored")
    _add_force(evaluate)

    embed = command(modelling.embed, writes="FILE.npz")
    _add_data(embed)

    identify = command(modelling.identify, writes="FILE.csv")
    _add_data(identify)
    identify.add_argument("--gallery", metavar="DATA", help="default: every labelled image of the run")
    threshold = identify.add_mutually_exclusive_group()
    threshold.add_argument("--threshold", metavar="X", type=float, help="the score below which an image is called new")
    threshold.add_argument("--new-fraction", metavar="X", type=float, help="share of images expected to be new")
    identify.add_argument("--threshold-from", metavar="RUN", type=Path, help="a run with validation, to fit it on")
    identify.add_argument("--submission", metavar="FILE.csv", type=Path, help="a Kaggle sample, whose form to copy")

    explain = command(explaining.explain, writes="FILE.png")
    explain.add_argument("image", metavar="IMAGE", help="an image of the run, as `pairs` names it, or any file")
    explain.add_argument("other", metavar="OTHER_IMAGE")

    command(modelling.export, writes="DIR")

    fork = command(running.fork, writes="NEW_RUN")
    fork.add_argument("--hardness", metavar="X", type=float, help="default: random pairs")
    fork.add_argument("--epochs", metavar="N", type=int, help="epochs in all (default: as many as RUN)")
    command(running.compare).add_argument("other", metavar="OTHER_RUN", type=Path)

    command(reviewing.suspects)
    labels = command(reviewing.labels, writes="FILE.csv")
    labels.add_argument("--val", action="store_true", help="those of the --val data")

    checker = command(doctor.doctor, on_run=False)

    for embedder in (evaluate, embed, identify, explain, checker):
        _add_settings(embedder, [settings["device"]])
    for reporter in (inspect, status, evaluate, identify, explain, checker):
        reporter.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _add_data(parser: argparse.ArgumentParser, **positional: Any) -> None:
    parser.add_argument("data", metavar="DATA", help=_DATA, **positional)
    _add_settings(parser, fields(DataOptions), heading="reading DATA")


def _add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite an unrelated file at -o, but never an input")


def _add_settings(command: argparse.ArgumentParser, settings: Iterable[Field], heading: str = "") -> None:
    """A flag that is not given is None, so that it overrides nothing."""
    parser = command.add_argument_group(heading) if heading else command
    for setting in settings:
        flag, kind = "--" + setting.name.replace("_", "-"), (get_args(setting.type) or (setting.type,))[0]
        description = setting.metadata["help"].replace("%", "%%")
        if kind is bool:
            parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=description)
            continue
        if setting.default is not None:
            description += f" (default: {setting.default})"
        choices = setting.metadata.get("choices")
        metavar = None if choices else {int: "N", float: "X"}.get(kind)
        parser.add_argument(flag, type=kind, choices=choices, metavar=metavar, help=description)
