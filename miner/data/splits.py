"""Decides which images train, which validate and which are kept for a test."""

import hashlib
from collections.abc import Collection

import pandas as pd

from miner.data.words import count_of
from miner.errors import InputError

ROLES = ("train", "val", "test")
_ROLE_OF_SPLIT = {"": "train", "train": "train", "val": "val", "test": "test", "query": "test", "gallery": "test"}
_FEWEST = 2  # identities to tell apart, in training and in a score


def plan_split(table: pd.DataFrame, val_fraction: float, seed: int, never_held_out: Collection[str] = ()) -> pd.Series:
    """Each row's role: "train", "val" or "test".

    Given splits win. Without a given val, `val_fraction` of the trainable identities are held out whole. That holds
    where a test split shares its identities with train too: held-out frames of an animal that is also trained on
    would mostly measure how alike the frames of a video are. `never_held_out` are identities that the network has
    been trained on already.
    """
    if not 0 <= val_fraction < 1:
        raise InputError(f"--val-fraction must be at least 0 and under 1, not {val_fraction}.")
    roles = given_roles(table)
    train = table[roles == "train"]
    trainable = train[has_match(train)]
    identities = trainable.identity.nunique()
    if identities < _FEWEST:
        in_one_view = " in one view" if (train["view"] != "").any() else ""
        raise InputError(
            f"Training needs at least two identities with two or more images each{in_one_view}. "
            f"There {'is' if identities else 'are'} {identities} among {count_of(len(train), 'training image')}."
        )
    if val_fraction == 0 or (roles == "val").any():
        return roles
    candidates = scorable_identities(trainable[~trainable.identity.isin(never_held_out)])
    count = min(max(_FEWEST, round(val_fraction * identities)), identities - _FEWEST, len(candidates))
    if count < _FEWEST:
        return roles
    # Ranked by a hash of the name, so that adding or reordering images hardly changes who is held out.
    held_out = sorted(candidates, key=lambda name: hashlib.sha256(f"{seed} {name}".encode()).digest())[:count]
    return roles.mask((roles == "train") & table.identity.isin(held_out), "val")


def given_roles(table: pd.DataFrame) -> pd.Series:
    return table.split.map(_ROLE_OF_SPLIT).rename("role")


def has_match(table: pd.DataFrame) -> pd.Series:
    """Whether each row shares a known identity and a view with another row."""
    return (table.identity != "") & table.duplicated(["identity", "view"], keep=False)


def scorable_identities(table: pd.DataFrame) -> list[str]:
    """The identities with a match that counts in a score: one from another encounter."""
    same_encounter = (table.encounter != "") & table.duplicated(["identity", "view", "encounter"])
    apart = table[~same_encounter]
    return apart.identity[has_match(apart)].unique().tolist()
