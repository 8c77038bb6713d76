"""A reviewer's verdicts, and the labels that follow from them."""

import time
from typing import Literal, NamedTuple

import pandas as pd

from miner.runs.history import read_images
from miner.runs.run import Run, RunError, insert

Kind = Literal["same", "different", "move", "exclude"]


class Verdict(NamedTuple):
    id: int
    at: float
    kind: Kind
    a: int
    b: int
    identity_a: str
    identity_b: str


def read_verdicts(run: Run, version: int | None = None) -> list[Verdict]:
    """Those that stood at a version of the labels (by default now), oldest first."""
    rows = run.query(
        """SELECT id, at, kind, a, b, identity_a, identity_b FROM verdicts WHERE kind != 'undo' AND id <= ?1
        AND id NOT IN (SELECT undoes FROM verdicts WHERE kind = 'undo' AND id <= ?1) ORDER BY id""",
        2**62 if version is None else version,
    )
    return [Verdict(*row) for row in rows]


def add_verdict(run: Run, kind: Kind, a: int, b: int) -> int:
    """Store a verdict on a pair of images, and return its id. Repeating one that stands changes nothing."""
    verdicts = read_verdicts(run)
    named = dict(map(tuple, run.query("SELECT id, identity FROM images WHERE id IN (?, ?)", a, b)))
    if a == b or len(named) < 2:
        raise RunError(f"{run.folder} has no pair of images {a} and {b}.")
    named |= {verdict.a: verdict.identity_b for verdict in verdicts if verdict.kind == "move"}
    if kind == "same" and not (named[a] and named[b]):  # the one without a name takes the other's
        kind, a, b = ("move", b, a) if named[a] else ("move", a, b)
    if kind == "move" and not named[b]:
        raise RunError("The other image has no identity to give.")
    if verdicts and verdicts[-1][2:5] == (kind, a, b):
        return verdicts[-1].id
    with run.transaction() as database:
        columns = {"kind": kind, "a": a, "b": b, "identity_a": named[a], "identity_b": named[b]}
        return insert(database, "verdicts", at=time.time(), **columns)


def undo_verdict(run: Run, verdict: int) -> None:
    if verdict in (standing.id for standing in read_verdicts(run)):
        with run.transaction() as database:
            insert(database, "verdicts", at=time.time(), kind="undo", undoes=verdict)


def read_labelled_images(run: Run, version: int | None = None) -> pd.DataFrame:
    return apply_verdicts(read_images(run), read_verdicts(run, version))


def apply_verdicts(images: pd.DataFrame, verdicts: list[Verdict]) -> pd.DataFrame:
    """The `images` table with corrected identities and roles. An excluded image gets the role `excluded`."""
    if not verdicts:
        return images
    given, roles = images["identity"], images["role"].copy()
    moves = {verdict.a: verdict.identity_b for verdict in verdicts if verdict.kind == "move"}
    identities = given.copy()
    identities.loc[list(moves)] = list(moves.values())
    merged = merged_names(images, verdicts)
    identities = identities.mask(identities.isin(list(merged)), identities.map(merged).astype(given.dtype))

    # Held-out identities stay apart from training: an image that joins one leaves training with it,
    # and one that turns out to be a trained identity leaves validation.
    held_out = set(given[roles == "val"]) - set(given[roles == "train"]) - {""}
    roles.loc[[image for image, name in moves.items() if name in held_out and roles[image] == "train"]] = "val"
    roles.loc[[verdict.a for verdict in verdicts if verdict.kind == "exclude"]] = "excluded"
    trained = set(identities[roles == "train"]) - {""}
    if held_out:
        was_apart = given.isin(held_out) | (images["role"] != roles) | (given == "")
        roles[(roles == "val") & was_apart & identities.isin(trained)] = "train"
    return images.assign(identity=identities, role=roles)


def contradicted(labelled: pd.DataFrame, verdicts: list[Verdict]) -> list[Verdict]:
    """The "different" verdicts whose two images other verdicts have put under one identity."""
    identities = labelled["identity"]
    joined = (verdict for verdict in verdicts if identities[verdict.a] == identities[verdict.b] != "")
    return [verdict for verdict in joined if verdict.kind == "different" and verdict.identity_a != verdict.identity_b]


def merged_names(images: pd.DataFrame, verdicts: list[Verdict]) -> dict[str, str]:
    """Each merged name's new one: that of the largest identity in its group."""
    groups: dict[str, set[str]] = {}
    sizes = images["identity"].value_counts()
    for first, second in ((verdict.identity_a, verdict.identity_b) for verdict in verdicts if verdict.kind == "same"):
        group = groups.get(first, {first}) | groups.get(second, {second})
        groups |= dict.fromkeys(group, group)
    return {name: min(group, key=lambda member: (-sizes.get(member, 0), member)) for name, group in groups.items()}
