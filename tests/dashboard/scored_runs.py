"""A run whose validation can be checked by hand: items on a circle, so that the smaller angle is the closer match."""

import numpy as np

import miner
from miner.runs.run import Run

# Identities a, b and c are held out, and the other four train.
LABELS = [*"aabbccc", *"ttuuvvww"]
HELD_OUT = 7
TRAINING = [1, 140, 150, 155, 220, 225, 290, 295]  # the first is nearer to item 0 than any validation item is
# In degrees, before training and after each epoch.
ANGLES = [
    [0, 50, 20, 75, 180, 185, 195],  # a and b alternate: all four are missed
    [0, 10, 40, 48, 180, 185, 195],  # none is
    [0, 30, 40, 48, 180, 185, 70],  # item 1 is nearer to both b's, and item 6 to all four of a and b
]


def on_circle(degrees):
    return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])


def scored_loop(folder, angles=ANGLES, order=None):
    """`order` lists the items in another order, as another run of the same data may."""
    order = np.arange(len(LABELS)) if order is None else np.array(order)
    pair_miner = miner.PairMiner([LABELS[item] for item in order])
    texts, held_out = [f"item {item}" for item in order], order < HELD_OUT
    with miner.watch(folder, pair_miner, texts=texts, validation=held_out, refresh_every=1) as monitor:
        before, *after = (on_circle([*each, *TRAINING])[order] for each in angles)
        monitor.validate(before[monitor.validation_items])
        for embeddings in after:
            monitor.refresh(before)
            monitor.next_epoch()
            monitor.validate(embeddings[monitor.validation_items])
            monitor.end_epoch()
            before = embeddings
    return Run.open(folder)
