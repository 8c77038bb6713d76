"""Where each epoch's time goes."""

import pandas as pd

STAGES = ["solve_seconds", "embed_seconds", "train_seconds", "validate_seconds", "record_seconds"]


def stage_seconds(epochs: pd.DataFrame) -> pd.DataFrame:
    return epochs[STAGES].fillna(0)


def images_a_second(epochs: pd.DataFrame) -> float | None:
    """Trained on, with every stage's time counted. None for a loop that does not say how many."""
    counted = epochs[epochs["images_seen"].notna()]
    return counted["images_seen"].sum() / stage_seconds(counted).to_numpy().sum() if len(counted) else None


def mining_seconds(epochs: pd.DataFrame) -> pd.Series:
    """Embedding the images for their costs, and solving."""
    return epochs["embed_seconds"] + epochs["solve_seconds"]


def mining_share(epochs: pd.DataFrame) -> pd.Series:
    """NaN for an epoch that is not finished."""
    return (mining_seconds(epochs) / stage_seconds(epochs).sum(axis=1)).where(epochs["finished_at"].notna())
