"""A reviewer's verdicts, and the labels that follow from them."""

import sqlite3
import time
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Literal, NamedTuple

import pandas as pd

from miner.runs.history import read_images
from miner.runs.run import Run, RunError, insert

Kind = Literal["same", "different", "move", "exclude"]
# "someone_else" takes image a out of its identity. It is stored as a move to the unknown identity, "".
Answer = Literal[Kind, "someone_else"]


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
    with run.transaction(write=False) as database:
        return _standing(database, version)


def add_verdict(run: Run, answer: Answer, a: int, b: int, shown: tuple[str, str] | None = None) -> int:
    """Store a verdict on a pair of images, and return its id. Repeating one that stands changes nothing.

    `shown` are the two identities that the reviewer saw. The verdict is refused if they have changed since.
    """
    with run.transaction() as database:
        verdicts = _standing(database)
        names = dict(map(tuple, database.execute("SELECT id, identity FROM images WHERE id IN (?, ?)", (a, b))))
        if a == b or len(names) < 2:
            raise RunError(f"{run.folder} has no pair of images {a} and {b}.")
        names |= _moves(verdicts)
        verdict = _as_stored(answer, a, b, names)
        if earlier := _said_before(verdict, verdicts):
            return earlier.id
        merged = merges_by(verdicts, _identity_sizes(database)) if shown else {}
        if shown and shown != tuple(merged.get(names[image], names[image]) for image in (a, b)):
            raise RunError("Another verdict has just changed this pair's identities. Look at it again.")
        if answer != "someone_else" and verdict.kind == "move" and not verdict.identity_b:
            raise RunError("The other image has no identity to give.")
        return insert(database, "verdicts", **verdict._asdict() | {"id": None})


def undo_verdict(run: Run, verdict: int) -> Verdict | None:
    """Returns the verdict, or None if it no longer stood."""
    with run.transaction() as database:
        undone = next((standing for standing in _standing(database) if standing.id == verdict), None)
        if undone:
            insert(database, "verdicts", at=time.time(), kind="undo", undoes=verdict)
        return undone


def read_labelled_images(run: Run, version: int | None = None) -> pd.DataFrame:
    return apply_verdicts(read_images(run), read_verdicts(run, version))


def apply_verdicts(images: pd.DataFrame, verdicts: list[Verdict]) -> pd.DataFrame:
    """The `images` table with corrected identities and roles. An excluded image gets the role `excluded`."""
    if not verdicts:
        return images
    given, roles = images["identity"], images["role"].copy()
    moves = _moves(verdicts)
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
    return merges_by(verdicts, images["identity"].value_counts().to_dict())


def merges_by(verdicts: list[Verdict], sizes: Mapping[str, int]) -> dict[str, str]:
    """`merged_names`, from the number of images that each identity was given with."""
    joined = [(verdict.identity_a, verdict.identity_b) for verdict in verdicts if verdict.kind == "same"]
    if not joined:
        return {}
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most runs have no merge

    groups = DisjointSet(chain.from_iterable(joined))
    for first, second in joined:
        groups.merge(first, second)
    return {name: largest_identity(group, sizes) for group in groups.subsets() for name in group}


def largest_identity(names: Iterable[str], sizes: Mapping[str, int]) -> str:
    return min(names, key=lambda name: (-sizes.get(name, 0), name))


def read_identity_sizes(run: Run) -> dict[str, int]:
    """The number of images of each identity, as given."""
    with run.transaction(write=False) as database:
        return _identity_sizes(database)


def _identity_sizes(database: sqlite3.Connection) -> dict[str, int]:
    return dict(map(tuple, database.execute("SELECT identity, count(*) FROM images GROUP BY identity")))


def _moves(verdicts: list[Verdict]) -> dict[int, str]:
    """The identity that each moved image went to last."""
    return {verdict.a: verdict.identity_b for verdict in verdicts if verdict.kind == "move"}


def _standing(database: sqlite3.Connection, version: int | None = None) -> list[Verdict]:
    rows = database.execute(
        """SELECT id, at, kind, a, b, identity_a, identity_b FROM verdicts WHERE kind != 'undo' AND id <= ?1
        AND id NOT IN (SELECT undoes FROM verdicts WHERE kind = 'undo' AND id <= ?1) ORDER BY id""",
        (2**62 if version is None else version,),
    )
    return [Verdict(*row) for row in rows]


def _as_stored(answer: Answer, a: int, b: int, names: dict[int, str]) -> Verdict:
    if answer == "someone_else":
        return Verdict(0, time.time(), "move", a, b, names[a], "")
    if answer == "same" and not (names[a] and names[b]):  # the one without a name takes the other's
        answer, a, b = ("move", b, a) if names[a] else ("move", a, b)
    return Verdict(0, time.time(), answer, a, b, names[a], names[b])


def _said_before(new: Verdict, verdicts: list[Verdict]) -> Verdict | None:
    """The standing verdict that has already done what `new` would do."""
    last_moves = {verdict.a: verdict for verdict in verdicts if verdict.kind == "move"}

    def says_it(old: Verdict) -> bool:
        if new.kind == "exclude":
            return (old.kind, old.a) == (new.kind, new.a)
        if old.kind == "move":
            # After a move, "same" and a move the other way find the two images under one name already.
            about_it = {old.a, old.b} == {new.a, new.b} or (old.a, old.kind) == (new.a, new.kind)
            in_force = old is last_moves[old.a] and new.identity_a == new.identity_b == old.identity_b
            return about_it and in_force and new.kind != "different"
        return old.kind == new.kind and _named_images(old) == _named_images(new)

    return next(filter(says_it, verdicts), None)


def _named_images(verdict: Verdict) -> dict[int, str]:
    return {verdict.a: verdict.identity_a, verdict.b: verdict.identity_b}
