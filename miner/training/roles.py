"""Which of a new run's images train and which validate, with nothing in validation that the network has seen."""

import pandas as pd

from miner.data.leaks import copies_of, rows_in
from miner.data.splits import plan_split
from miner.data.words import count_of, some_of
from miner.errors import InputError
from miner.runs.lineage import inherited_training_images
from miner.runs.settings import Settings
from miner.scoring.protocols import Matches, plan_protocol


def assign_roles(table: pd.DataFrame, settings: Settings) -> tuple[pd.Series, list[str]]:
    """Each image's role, and notes. A validation image that would leak is `unused`."""
    seen_before, known_before = _seen_by_init(table, settings)
    data = table[table["from_val"] == 0]

    def split(never_held_out: set[str]) -> pd.Series:
        roles = plan_split(data, 0 if settings.val else settings.val_fraction, settings.seed, never_held_out)
        return roles.reindex(table.index, fill_value="val")

    roles = split(known_before)
    training = table[(roles == "train") & (table["identity"] != "")]
    copies = copies_of(table, training)
    # Validating on known individuals is a protocol of its own, in which only the images must be new.
    held_out_in_name_only = table["identity"].isin(known_before - set(training["identity"]))
    leaks = {
        "would be trained on too": (roles == "val") & copies,
        f"trained the --init run {settings.init}, or show an identity that did": (roles == "val")
        & ~copies
        & (seen_before | held_out_in_name_only),
    }
    causes = []
    for cause, leaking in leaks.items():
        if leaking.any():
            causes.append(f"{count_of(int(leaking.sum()), 'image')} {cause} ({some_of(table['path'][leaking])})")
            roles = roles.mask(leaking, "unused")
    wanted, held_out = (
        table["identity"][each == "val"].nunique() for each in (split(set()) if known_before else roles, roles)
    )
    if known_before and not causes and wanted and not held_out:
        causes.append(f"the --init run {settings.init} trained on every identity that could be held out")
    if causes and not len(Matches(table, plan_protocol(table, roles == "val", roles == "train")).queries):
        raise InputError(
            f"Nothing is left to validate on: {'; '.join(causes)}. Give other validation images, or train without "
            "any: --val-fraction 0, and no --val or val split."
        )
    notes = [f"Left out of validation: {cause}." for cause in causes]
    if known_before and not causes and held_out < wanted:
        notes.append(f"{held_out:,} identities are held out, not {wanted:,}, as the --init run trained on the others.")
    if settings.val_fraction and not (roles == "val").any():
        notes.append("There are too few identities to hold any out, so this run has no validation scores.")
    if len(in_test := table["path"][(roles == "test") & copies]):
        notes.append(f"Copies of training images in the test split: {len(in_test):,} ({some_of(in_test)}).")
    return roles, notes


def _seen_by_init(table: pd.DataFrame, settings: Settings) -> tuple[pd.Series, set[str]]:
    """The images that the starting weights were trained on, and the identities."""
    seen, identities = pd.Series(False, table.index), set()
    for trained in inherited_training_images(settings.init):
        shared = copies_of(table, trained) | rows_in(table, trained[trained["digest"] == ""], ["path", "identity"])
        if shared.any():  # otherwise it is another collection, where a name such as 0001 means someone else
            seen |= shared
            identities |= {*table["identity"][shared], *trained["identity"]}
    return seen, identities - {""}
