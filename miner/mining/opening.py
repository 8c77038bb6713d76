"""Epochs that come before a miner's first refresh."""

from miner.mining.cancelling import CancelCheck
from miner.mining.pair_miner import EpochPairs, PairMiner


def next_pairs(pair_miner: PairMiner, checkpoint: CancelCheck | None = None) -> EpochPairs:
    """As `next_epoch`, but random until there are costs to mine."""
    return pair_miner.next_epoch_or_random(checkpoint)
