"""Decides which column of a sheet serves which role."""

from miner.data.columns.identities import IDENTITY_HEADINGS, identity_column
from miner.data.columns.images import IMAGE_HEADINGS, image_names

__all__ = ["IDENTITY_HEADINGS", "IMAGE_HEADINGS", "identity_column", "image_names"]
