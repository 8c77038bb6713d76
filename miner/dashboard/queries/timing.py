"""Where each epoch's time goes."""

import pandas as pd

STAGES = ["solve_seconds", "embed_seconds", "train_seconds", "validate_seconds", "record_seconds"]


def stage_seconds(epochs: pd.DataFrame) -> pd.DataFrame:
    return epochs[STAGES].fillna(0)


def solve_share(epochs: pd.DataFrame) -> pd.Series:
    """NaN for an epoch that is not finished."""
    return (epochs["solve_seconds"] / stage_seconds(epochs).sum(axis=1)).where(epochs["finished_at"].notna())
