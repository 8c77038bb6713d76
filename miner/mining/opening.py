"""Epochs that come before a miner's first refresh."""

from miner.mining.cancelling import CancelCheck
from miner.mining.pair_miner import EpochPairs, PairMiner


def next_pairs(pair_miner: PairMiner, checkpoint: CancelCheck | None = None) -> EpochPairs:
    """As `next_epoch`, but random until there are costs to mine."""
    mode = pair_miner.mode
    pair_miner.mode = "random" if pair_miner.embeddings is None else mode
    try:
        return pair_miner.next_epoch(checkpoint)
    finally:
        pair_miner.mode = mode
