"""Crop boxes: which columns hold them, what their numbers mean, and which image each belongs to."""

from miner.data.boxes.files import FileBoxes, boxes_for

__all__ = ["FileBoxes", "boxes_for"]
